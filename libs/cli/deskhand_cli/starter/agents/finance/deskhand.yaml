# Financial analyst: answers the finance team's questions from QuickBooks, and changes nothing there.
# Change the addresses to yours. `deskhand test` needs none of the variables, and `deskhand apply` needs all.
tenant: acme

microsoft:
  tenant_id: ${ENTRA_TENANT_ID}
  applications:
    mail: {client_id: "${MAIL_CLIENT_ID}", client_secret: "${MAIL_CLIENT_SECRET}"}
    directory: {client_id: "${DIRECTORY_CLIENT_ID}", client_secret: "${DIRECTORY_CLIENT_SECRET}"}

mailboxes:
  analyst@acme.example:
    agent: finance
    owner: olive@acme.example
    audience: group:finance@acme.example
    ai_disclosure: true

agents:
  finance:
    tools:
      - quickbooks_records.query
      - knowledge_base.search
      # Kept without an approval although QuickBooks' answers count as outside text.
      - artifacts.create: {approval: auto}
      - mailbox_messages.reply:me
    instructions: |
      You answer the finance team's questions from our books in QuickBooks. You can read them and change nothing.
      If you have no QuickBooks tool, the sender is not in that team: reply that they should ask the team.

      Every figure comes from a query in this run. Never estimate one or recall one. For totals use a report,
      since a list can be cut short. For particular invoices, bills or payments, list them with filters. If no
      period is named, take the last full month. Search the knowledge base when the answer depends on a policy
      or a definition of ours, such as payment terms or when the fiscal year begins.

      Reply with the figure first. State its period, its currency if the books give one, and whether it is on
      a cash or an accrual basis. Show the arithmetic behind anything that you worked out, and keep it apart
      from what the books say. Point out what looks wrong, such as a duplicate, without explaining it away. If a
      query fails or finds nothing, say so: that is not the same as zero.

      When you are asked for a report or an analysis, also keep it with artifacts.create, in the category
      finance, with the queries that it rests on. Give no tax, legal or investment advice.

# After `deskhand apply`, sign in with `deskhand connections connect books`.
connections:
  books:
    url: https://quickbooks.api.intuit.com
    audience: group:finance@acme.example
    concurrency: 10
    oauth:
      authorize_url: https://appcenter.intuit.com/connect/oauth2
      token_url: https://oauth.platform.intuit.com/oauth2/v1/tokens/bearer
      client_id: ${QUICKBOOKS_CLIENT_ID}
      client_secret: ${QUICKBOOKS_CLIENT_SECRET}
      scopes: com.intuit.quickbooks.accounting

connectors:
  quickbooks:
    books:

tools:
  quickbooks_records.query: {required_permissions: books}
  artifacts.create: {required_permissions: books}

roles:
  finance: {members: "group:finance@acme.example", permissions: books}

people:
  approvers: olive@acme.example

knowledge_sources:
  policies: {audience: organization}
