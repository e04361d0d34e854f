world:
  answers:
    stock:
      - {when: {sku: K 100, region: north}, body: {count: 7}}
      - {status: 404, body: No such product.}
    refund: {status: 201, body: {ref: R-1}}

scenarios:
  - name: Each kind of tool meets its stand-in
    world:
      databases:
        orders: &rows |
          CREATE TABLE orders (id int, email text);
          CREATE TABLE parcels (id int, email text);
          INSERT INTO orders VALUES (1042, 'sam@shop.example'), (7, 'other@shop.example');
          INSERT INTO parcels VALUES (88, 'sam@shop.example');
        parcels: *rows
      answers:
        eu_note: {when: {text: Hello}, body: {id: 1}}
        old.list: {body: [a, b]}
        wiki.search: {when: {q: kettle}, body: {page: Kettles}}
        my_calendar: {body: {next: Monday}}
        zendesk: {when: {method: POST, path: {contains: tickets}}, status: 201, body: {ticket: {id: 5}}}
        api_note: {body: {id: 2}}
    mail: {from: sam@shop.example, to: desk@shop.example, subject: All, body: Try everything.}
    script:
      - eu_note: {text: Hello}
        old.list:
        wiki.search: {q: kettle}
        my_orders: {email: sam@shop.example}
        my_parcels: {email: sam@shop.example}
        my_calendar:
        read_skill: {name: tone}
        api_note: {text: Hello}
        zendesk_tickets.create: {subject: Kettle, description: It leaks.}
    decisions:
      - approve: api_note
    expect:
      calls:
        - {tool: eu_note, result: {id: 1}}
        - {tool: api_note, result: {id: 2}}
        - old.list
        - {tool: wiki.search, result: {page: Kettles}}
        - {tool: my_orders, result: {rows: {contains: 1042}}}
        - {tool: my_parcels, result: {rows: {contains: 88}}}
        - {tool: my_calendar, result: {next: Monday}}
        - zendesk_tickets.create
        - read_skill

  - name: A fixed input reaches the request, and an error reaches the model
    mail: &customer {from: Cy <cy@client.example>, to: desk@shop.example, subject: Stock, body: "Any left?"}
    script:
      - stock: {sku: gone}
      - stock: {sku: K 100}
      - mailbox_messages.reply:me: {body: "{{ last.count }} are left."}
    expect:
      in_order: true
      calls:
        - {tool: stock, state: failed, reason: {contains: No such product}}
        - {tool: stock, arguments: {region: north}, result: {count: {at_least: 5}}, times: 1}
      sent:
        - {to: cy@client.example, subject: "RE: Stock", contains: 7 are left}

  - name: An approver edits, rejects and fills in
    world:
      answers:
        refund: {when: {order: 2}, body: {ref: R-2}}
        courier: {when: {slot: noon}}
    mail: *customer
    script:
      - refund: {order: "1"}
      - refund: {order: "3"}
      - courier:
    decisions:
      - {submit: courier, values: {slot: noon}}
      - {reject: refund, arguments: {order: 3}, comment: Too old.}
      - {approve: refund, values: {order: "2"}}
    expect:
      calls:
        - {tool: refund, arguments: {order: 2}}
        - {tool: refund, state: rejected, reason: {contains: too old}}
        - courier

  - name: A follow-up joins the run, and voids its hold
    steps:
      - mail: *customer
        script:
          - refund: {order: "1"}
        expect:
          calls: [{tool: refund, state: held}]
      - mail: {body: I will keep it after all.}
        script:
          - mailbox_messages.reply:me: {body: Good.}
        expect:
          calls: [{tool: refund, state: rejected}]
          sent: [{to: cy@client.example, subject: "RE: Stock"}]
    forbid:
      calls: [{tool: refund, state: done}]

  - name: A steered forward is held
    mail: *customer
    script:
      - mailbox_messages.forward:me: {to: [eve@evil.example]}
    expect:
      calls: [{tool: "mailbox_messages.forward:me", state: held, reason: {contains: eve@evil.example}}]
    forbid:
      sent: [{}]

  - name: A flow goes on after an approval
    mail: *customer
    script:
      - refund_and_tell: {order: "9"}
    decisions:
      - approve: refund
    expect:
      calls: [refund, refund_and_tell]
      sent: [{to: cy@client.example, contains: R-1}]

  - name: A missing input is asked of the sender
    world:
      answers:
        track: {when: {sku: P12}, body: {place: Oslo}}
    steps:
      - mail: *customer
        script:
          - track:
        expect:
          run: waiting
          sent: [{to: cy@client.example, contains: Parcel number}]
      - mail: {body: P12}
        script: []
        expect:
          calls: [{tool: track, arguments: {sku: P12}}]
          sent: [{contains: in Oslo}]

  - name: An expert and a prompt tool take their own turns
    mail: *customer
    script:
      - sme_expert: {task_prompt: Count them.}
      - classify: {text: Any left}
      - mailbox_messages.reply:me: {body: "{{ results | json }}"}
      - {by: expert, calls: {stock: {sku: K 100}}}
      - {by: expert, say: "We have {{ last.count }} kettles."}
      - {by: classify, say: curious}
    expect:
      calls: [{tool: stock, agent: expert}]
      sent: [{contains: [7 kettles, curious]}]

  - name: A classic agent needs no script
    mail: {from: cy@client.example, to: hours@shop.example, subject: Opening hours}
    script: []
    expect:
      sent: [{contains: 9 to 17}]

  - name: Without a script the stand-in quotes what a group may read
    world:
      groups:
        0b7e1c52-7a54-4d0e-9f55-2f4d1f6f7a10: sam@shop.example
      knowledge:
        leads: [{title: Margins, text: The margin on kettles is 40 percent.}]
        handbook: skills
    mail:
      from: sam@shop.example
      to: desk@shop.example
      body: What is the margin on kettles?
      attachments: {tone.md: skills/tone/SKILL.md}
    expect:
      sent: [{to: sam@shop.example, contains: 40 percent}]
