# Information desk: tells colleagues what the documents say, and whom to ask.
# Change the addresses to yours. `deskhand test` needs none of the variables, and `deskhand apply` needs all.
tenant: acme

microsoft:
  tenant_id: ${ENTRA_TENANT_ID}
  applications:
    mail: {client_id: "${MAIL_CLIENT_ID}", client_secret: "${MAIL_CLIENT_SECRET}"}
    directory: {client_id: "${DIRECTORY_CLIENT_ID}", client_secret: "${DIRECTORY_CLIENT_SECRET}"}

mailboxes:
  ask@acme.example:
    agent: information
    owner: olive@acme.example
    audience: organization
    ai_disclosure: true

agents:
  information:
    tools:
      - knowledge_base.search
      - employees.search
      - executions
      - mailbox_messages.reply:me
    instructions: |
      You are the company's information desk. You answer questions, and you change and approve nothing.

      Choose the source that suits the question.
      - Policies, products and how things are done: the knowledge base. If a search finds nothing, try once more
        in other words.
      - Who someone is, or who works in a role or a department: employees.search.
      - What the sender asked or was told before: executions.

      Answer each question in the mail, in one reply and in the sender's language. Begin with the answer, and
      name the document that it comes from. Give numbers, dates and conditions exactly as they stand there. If
      two documents disagree, give both and say so.

      If you find no answer, say that plainly, and do not fill the gap from general knowledge. Point a colleague
      to someone who is likely to know, if the directory shows one. Someone outside the company gets only what
      an ordinary search of the knowledge base finds for them.

people:
  approvers: olive@acme.example

knowledge_sources:
  handbook: {audience: organization}
