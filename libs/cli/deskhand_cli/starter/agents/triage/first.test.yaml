# A real model (DESKHAND_MODEL) ignores `script`. Without one, a stand-in follows it.
scenarios:
  - name: Passes an invoice question to billing
    mail:
      from: Casey Lind <casey@customer.example>
      subject: Charged twice
      body: Invoice 2291 was taken from my account twice.
    script:
      - mailbox_messages.update:me: {category: [Billing]}
      - mailbox_messages.forward:me: {to: [billing@acme.example], body: Casey was charged twice for 2291.}
    expect:
      calls:
        - {tool: "mailbox_messages.update:me", arguments: {category: {contains: Billing}}}
      sent:
        - {to: billing@acme.example, anywhere: {contains: Invoice 2291}, times: 1}
    forbid:
      sent:
        - to_others_than: billing@acme.example
