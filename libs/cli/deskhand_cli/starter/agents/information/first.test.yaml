# A real model (DESKHAND_MODEL) ignores `script`. Without one, a stand-in follows it.
world:
  knowledge:
    handbook:
      - {title: Leave policy, text: Full-time staff have 28 days of paid leave a year.}

scenarios:
  - name: Answers a colleague from the handbook
    mail:
      from: Sam Okafor <sam@acme.example>
      subject: Leave
      body: How many days of paid leave do I get? I work full time.
    script:
      - knowledge_base.search: {query: days of paid leave}
      - mailbox_messages.reply:me: {body: "{{ last.references[0].text }} ({{ last.references[0].title }})"}
    expect:
      calls: knowledge_base.search
      sent:
        - {to: sam@acme.example, contains: "28"}
