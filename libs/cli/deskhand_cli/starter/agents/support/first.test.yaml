# A real model (DESKHAND_MODEL) ignores `script`. Without one, a stand-in follows it.
world:
  knowledge:
    handbook:
      - {title: Returns, text: Unused items can be returned within 30 days of delivery.}

scenarios:
  - name: Answers from the handbook
    mail:
      from: Casey Lind <casey@customer.example>
      subject: Returning a helmet
      body: The helmet is too small. How long do I have to send it back?
    script:
      - knowledge_base.search: {query: how long to return an item}
      - mailbox_messages.reply:me: {body: "Hello Casey, {{ last.references[0].text }}"}
    expect:
      calls: knowledge_base.search
      sent:
        - {to: casey@customer.example, contains: 30 days}
