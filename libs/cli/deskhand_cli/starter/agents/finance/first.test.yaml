# A real model (DESKHAND_MODEL) ignores `script`. Without one, a stand-in follows it.
world:
  groups:
    finance@acme.example: [olive@acme.example, farah@acme.example]
  quickbooks:
    Invoice:
      - {DocNumber: "1041", TxnDate: 2026-01-12, DueDate: 2026-02-11, TotalAmt: 480, Balance: 0}
      - {DocNumber: "1042", TxnDate: 2026-01-20, DueDate: 2026-02-19, TotalAmt: 315, Balance: 315}

scenarios:
  - name: Lists what is unpaid
    mail:
      from: Farah Aziz <farah@acme.example>
      subject: Open invoices
      body: Which of our invoices from January 2026 are still unpaid?
    script:
      - quickbooks_records.query: {operation: list_invoices, filters: {unpaid: true}}
      - mailbox_messages.reply:me:
          body: "Unpaid: {% for it in last.records %}{{ it.DocNumber }} ({{ it.Balance }}) {% endfor %}"
    expect:
      calls: quickbooks_records.query
      sent:
        - {to: farah@acme.example, contains: ["1042", "315"]}
