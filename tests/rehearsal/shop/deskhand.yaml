# Uses every kind of tool and every shorthand. ${REAL_URL} stands for each server that a test must not reach.
tenant: shop
microsoft:
  tenant_id: ${TENANT_ID}
  applications:
    mail: {client_id: "${MAIL_ID}", certificate: "${MAIL_PEM}"}
    directory: {client_id: "${DIRECTORY_ID}", client_secret: REAL-SECRET}

mailboxes:
  desk@shop.example: {agent: desk, owner: olive@shop.example, audience: organization}
  hours@shop.example: {agent: hours, audience: "group:0b7e1c52-7a54-4d0e-9f55-2f4d1f6f7a10"}

variables: {region: north}

agents:
  desk:
    instructions: Help our customers.
    mode: shadow
    approvers: olive@shop.example
    smes: expert
    skills: tone
    tool_sets: basics
    budgets: {turns: "8"}
    schedules:
      often: {cron: "* * * * *", task: Look around.}
    tools:
      - stock
      - refund: {approval: required}
      - courier
      - eu_note
      - api_note
      - my_calendar
      - my_orders
      - my_parcels
      - old.list
      - wiki.search
      - zendesk_tickets.create
      - classify
      - refund_and_tell
      - track
  expert:
    instructions: Know about kettles.
    tools: stock
  hours:
    instructions: Not read by any model.
    classic: true
    tools: mailbox_messages.reply:me
    topics:
      hours: {phrases: opening hours, flow: tell_hours}

tool_sets:
  basics:
    tools: [knowledge_base.search, "mailbox_messages.reply:me", "mailbox_messages.forward:me"]

skills:
  tone: skills/tone

prompts:
  classify:
    description: Names a text's mood.
    input_schema: {text: {type: str}}
    template: "What is the mood of this? {{ inputs.text }}"

flows:
  tell_hours:
    description: Says when we are open.
    steps:
      - {name: tell, tool: "mailbox_messages.reply:me", arguments: {body: We are open from 9 to 17.}}
  refund_and_tell:
    description: Refunds an order, and says so.
    input_schema: {order: {type: str}}
    steps:
      - {name: pay, tool: refund, arguments: {order: "{{ inputs.order }}"}}
      - {name: tell, tool: "mailbox_messages.reply:me", arguments: {body: "Refunded as {{ steps.pay.ref }}."}}

connections:
  shop:
    url: ${REAL_URL}/api
    other_servers: ${REAL_URL}
    api_key: {value: REAL-SECRET}
    audience: [public]
    allow_private_address: yes
  personal:
    url: ${REAL_URL}
    allow_private_address: true
    oauth: {token_url: "${REAL_URL}/token", authorize_url: "${REAL_URL}/sign-in", client_id: me}
  wiki: {url: "${REAL_URL}/mcp", allow_private_address: true}
  zendesk:
    url: ${REAL_URL}
    allow_private_address: true
    oauth: {token_url: "${REAL_URL}/token", client_id: us, client_secret: REAL-SECRET}

connectors:
  zendesk:
    zendesk:

mcp_servers:
  wiki:
    connection: wiki
    tools:
      search: {effect: read, release_to_requester: true}

imports:
  old:
    tools:
      old.list: {description: Lists., method: GET, url: "${REAL_URL}/list", allow_private_address: true}

databases:
  orders: {url: "postgresql://reader:REAL-SECRET@${REAL_HOST}/orders", encrypt: false}
  parcels: {url: "sqlserver://reader:REAL-SECRET@${REAL_HOST}/parcels", encrypt: false}

tool_types:
  note:
    description: Files a note.
    input_schema: {text: {type: str}}
    additional_info_schema: {region: {type: str}}
    http:
      url: "${REAL_URL}/{{region}}/notes"
      headers: {X-Key: "{{secret_key}}"}
      allow_private_address: true
      route: true

tools:
  stock:
    description: How many are in stock.
    input_schema: {sku: {type: str}, region: {type: str}}
    inputs: {region: "{{ vars.region }}"}
    http: &read {method: get, url: "${REAL_URL}/stock/{sku}.json", allow_private_address: true, release_to_requester: true}
  track:
    description: Where a parcel is.
    input_schema: {sku: {type: str}}
    inputs:
      sku: {ask: {display_name: Parcel number, pattern: "P[0-9]+"}}
    after: {send: "Your parcel is in {{ result.place }}."}
    http: *read
  refund:
    description: Refunds an order.
    input_schema: {order: {type: str}}
    http: {url: "${REAL_URL}/refunds", allow_private_address: true, release_to_requester: true}
  courier:
    description: Books a courier.
    http: {url: "${REAL_URL}/couriers", allow_private_address: true, route: true, form: {slot: {type: str}}}
  eu_note: {type: note, additional_info: {region: eu}, secret_key: REAL-SECRET}
  api_note:
    type: api_post
    description: Files a note.
    input_schema: {text: {type: str}}
    additional_info: {connection: shop, url: /notes, route: true}
  my_calendar:
    description: The sender's own calendar.
    credentials: user
    http: {connection: personal, method: GET, url: /calendar}
  my_orders:
    sql:
      database: orders
      description: The sender's orders.
      query: SELECT id FROM orders WHERE email = @email
      parameters: {email: varchar(320)}
      pinned_to_requester: email
  my_parcels:
    sql:
      database: parcels
      description: The sender's parcels.
      query: SELECT id FROM parcels WHERE email = @email
      parameters: {email: varchar(320)}
      pinned_to_requester: email

people:
  approvers: olive@shop.example
  teams: {client_id: bot, client_secret: REAL-SECRET, service_url: "${REAL_URL}/teams"}

knowledge_sources:
  handbook: {audience: public}
  leads: {audience: "group:0b7e1c52-7a54-4d0e-9f55-2f4d1f6f7a10"}

policy:
