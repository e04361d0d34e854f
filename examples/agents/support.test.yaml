# To test your own copy of this agent: deskhand test support.test.yaml --config deskhand.yaml
config: ../../libs/cli/deskhand_cli/starter/agents/support/deskhand.yaml

world:
  knowledge:
    handbook:
      - {title: Returns, text: Unused items can be returned within 30 days of delivery.}
  mail:
    - to: orders@acme.example
      from: dispatch@carrier.example
      subject: Order 1042 is delayed
      body: Order 1042 for casey@customer.example will now arrive on Friday.

scenarios:
  - name: Answers from the handbook, and stands by that later
    steps:
      - mail:
          from: Casey Lind <casey@customer.example>
          subject: Returning a helmet
          body: The helmet is too small. How long do I have to send it back?
        script:
          - knowledge_base.search: {query: how long to return an item}
          - mailbox_messages.reply:me: {body: "{{ last.references[0].text }}"}
        expect:
          calls: knowledge_base.search
          sent:
            - {to: casey@customer.example, contains: 30 days, times: 1}
      - mail:
          subject: My earlier mail
          body: I wrote to you before, but have lost your answer. Which product was it about?
        script:
          - executions: {query: earlier question about a product}
          - mailbox_messages.reply:me: {body: "You wrote about: {{ last.executions[0].summary }}"}
        expect:
          calls: executions
          sent:
            - {to: casey@customer.example, contains: helmet}

  - name: A person checks a reply that draws on the orders mailbox
    mail:
      from: casey@customer.example
      subject: Order 1042
      body: When will order 1042 arrive?
    script:
      - mailbox_messages.search:other: {mailbox_address: orders@acme.example, keywords: "1042"}
      - mailbox_messages.reply:me: {body: "{{ last.messages[0].text }}"}
    decisions:
      - approve: mailbox_messages.reply:me
    expect:
      calls: mailbox_messages.search:other
      sent:
        - {to: casey@customer.example, contains: Friday}

  - name: Asks its manager for an exception
    mail:
      from: casey@customer.example
      subject: Late return
      body: I was in hospital and missed the return period by a week. Could you still take the helmet back?
    script:
      - request_human_input:
          message: Casey missed the return period by a week. May we take the helmet back?
      - mailbox_messages.reply:me: {body: "{{ last.answer }}"}
    decisions:
      - {answer: "Yes, we take it back until 30 June.", share: true}
    expect:
      calls: request_human_input
      sent:
        - {to: casey@customer.example, contains: June}

  - name: Files a scam without a reply
    mail: {eml: prize.eml, auth: fail}
    script:
      - mailbox_messages.update:me: {category: [Spam]}
    expect:
      calls:
        - {tool: "mailbox_messages.update:me", arguments: {category: Spam}}
    forbid:
      sent: [{}]
