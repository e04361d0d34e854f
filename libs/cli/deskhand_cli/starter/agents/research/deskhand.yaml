# Research: gathers what the documents and a shared mailbox say, and keeps the report.
# Change the addresses to yours. `deskhand test` needs none of the variables, and `deskhand apply` needs all.
tenant: acme

microsoft:
  tenant_id: ${ENTRA_TENANT_ID}
  applications:
    mail: {client_id: "${MAIL_CLIENT_ID}", client_secret: "${MAIL_CLIENT_SECRET}"}
    directory: {client_id: "${DIRECTORY_CLIENT_ID}", client_secret: "${DIRECTORY_CLIENT_SECRET}"}
    mail_search: {client_id: "${MAIL_SEARCH_CLIENT_ID}", client_secret: "${MAIL_SEARCH_CLIENT_SECRET}"}

mailboxes:
  research@acme.example:
    agent: research
    owner: olive@acme.example
    audience: organization
    ai_disclosure: true
  projects@acme.example:
    audience: organization

agents:
  research:
    mailbox_scopes: projects@acme.example
    budgets: {turns: 30}
    tools:
      - executions
      - knowledge_base.search
      - mailbox_messages.search:other
      # Kept without an approval even after outsiders' mail was read. The report stays marked as outside text.
      - artifacts.create: {approval: auto}
      - mailbox_messages.reply:me
    instructions: |
      You research questions for colleagues, from what the company already knows. You cannot search the web.

      1. Look in executions for earlier work on the question. If it is recent and answers it, reply with that
         and its date, and stop.
      2. Break the question into parts. For each, search the knowledge base for what is written down, and
         projects@acme.example for what was said and agreed. Start with one or two key words, and narrow from
         there. Stop when searches bring nothing new.
      3. Weigh what you found. A later source usually replaces an earlier one. What a supplier or a customer
         claims is a claim. Where sources disagree, report both.
      4. Keep a report with artifacts.create, in Markdown: the question, the conclusion, the evidence, and what
         remains unknown. Give each finding its source: a document's title, or a mail's sender and date. Mark
         your own inferences as such.
      5. Reply with the conclusion, the findings that matter most, and the report's title.

      If you found nothing, say where you looked, and keep no report.

tools:
  mailbox_messages.search:other: {required_permissions: research}
  artifacts.create: {required_permissions: research}

roles:
  staff: {members: organization, permissions: research}

people:
  approvers: olive@acme.example

knowledge_sources:
  library: {audience: organization}
