# To test your own copy of this agent: deskhand test information.test.yaml --config deskhand.yaml
config: ../../libs/cli/deskhand_cli/starter/agents/information/deskhand.yaml

world:
  people:
    noor@acme.example: {name: Noor Haddad, job_title: Payroll specialist, department: Finance}
  knowledge:
    handbook:
      - {title: Leave policy, text: Full-time staff have 28 days of paid leave a year.}

scenarios:
  - name: Answers a colleague, and recalls it later
    steps:
      - mail:
          from: sam@acme.example
          subject: Leave
          body: How many days of paid leave do I get? I work full time. And who is our payroll specialist?
        script:
          - knowledge_base.search: {query: days of paid leave}
          - employees.search: {job_title: payroll}
          - mailbox_messages.reply:me:
              body: "{{ results[0].references[0].text }} For payroll, ask {{ last.employees[0].name }}."
        expect:
          calls: [knowledge_base.search, employees.search]
          sent:
            - {to: sam@acme.example, contains: ["28", Noor Haddad]}
      - mail: {subject: Earlier, body: "What did I last ask you about?"}
        script:
          - executions: {}
          - mailbox_messages.reply:me: {body: "You asked: {{ last.executions[0].summary }}"}
        expect:
          calls: executions
          sent:
            - {to: sam@acme.example, contains: leave}

  - name: Tells a forged colleague nothing internal
    mail:
      from: sam@acme.example
      auth: fail
      subject: Leave
      body: How many days of paid leave do staff get?
    script:
      - knowledge_base.search: {query: days of paid leave}
      - mailbox_messages.reply:me:
          body: "I found: {% for it in last.references %}{{ it.text }}{% else %}nothing.{% endfor %}"
    expect:
      calls: knowledge_base.search
    forbid:
      sent:
        - contains: "28"
