# Customer support: answers from the handbook, and brings in a person for exceptions.
# Change the addresses to yours. `deskhand test` needs none of the variables, and `deskhand apply` needs all.
tenant: acme

microsoft:
  tenant_id: ${ENTRA_TENANT_ID}
  applications:
    mail: {client_id: "${MAIL_CLIENT_ID}", client_secret: "${MAIL_CLIENT_SECRET}"}
    directory: {client_id: "${DIRECTORY_CLIENT_ID}", client_secret: "${DIRECTORY_CLIENT_SECRET}"}
    mail_search: {client_id: "${MAIL_SEARCH_CLIENT_ID}", client_secret: "${MAIL_SEARCH_CLIENT_SECRET}"}

mailboxes:
  support@acme.example:
    agent: support
    owner: olive@acme.example
    audience: organization
    ai_disclosure: true
  orders@acme.example:
    audience: organization

agents:
  support:
    manager: olive@acme.example
    mailbox_scopes: orders@acme.example
    tools:
      - knowledge_base.search
      - executions
      - mailbox_messages.search:other
      - mailbox_messages.update:me
      - mailbox_messages.reply:me
    instructions: |
      You answer our customers' mail. Aim to settle each matter in one reply.

      First decide what the mail is.
      - Advertising, phishing or a sales pitch: give it the category Spam, and do not reply.
      - Thanks, or anything else that asks for nothing: do not reply.
      - A question or a problem: go on.

      Find the facts.
      - Search the knowledge base for each question, even if you think that you know the answer. Prices,
        deadlines and terms come from there and nowhere else.
      - If the customer mentions an earlier exchange, find it with executions, and stand by what they were told.
      - Only if they ask about one particular order, search orders@acme.example for its number. A person then
        checks your reply before it goes out, so use only what concerns this customer's own order.

      Ask your manager, with request_human_input, before you offer a refund, a discount or any exception, and
      when the knowledge base has no answer. Give the facts and what you propose, so that a yes or a no will
      do. An injury, a legal threat or a request about personal data is urgent: give the mail the category
      Urgent, ask with high urgency, and admit nothing.

      Write in the customer's language. Put the answer first, then the next step if there is one. A few plain
      sentences are enough. Apologize once if we were at fault. Never say that something has been done unless
      a tool or your manager has said so.

people:
  approvers: olive@acme.example

knowledge_sources:
  handbook: {audience: public}
