# To test your own copy of this agent: deskhand test scheduling.test.yaml --config deskhand.yaml
config: ../../libs/cli/deskhand_cli/starter/agents/scheduling/deskhand.yaml

world:
  people:
    priya@acme.example: {name: Priya Nair, department: Design}
  calendar:
    priya@acme.example:
      - {title: Dentist, start: 2036-03-04T09:00, end: 2036-03-04T11:00}

scenarios:
  - name: Books the first free time in a range
    mail:
      from: Sam Okafor <sam@acme.example>
      subject: Design review
      body: Please book half an hour for Priya Nair and me on 4 March 2036, between 9:00 and 11:30.
    script:
      - employees.search: {name: Priya Nair}
      - calendar_availability.get:
          attendees: [sam@acme.example, "{{ last.employees[0].email }}"]
          start_time: 2036-03-04T09:00
          end_time: 2036-03-04T11:30
      - calendar_events.create:
          title: Design review
          attendees: [sam@acme.example, "{{ results[0].employees[0].email }}"]
          start_time: "{{ last.free[0].from }}"
          end_time: "{{ last.free[0].to }}"
      - mailbox_messages.reply:me: {body: "Booked for {{ results[1].free[0].from }}."}
    expect:
      calls:
        - employees.search
        - calendar_availability.get
        - {tool: calendar_events.create, arguments: {start_time: 2036-03-04T11:00}, times: 1}
      in_order: true
      sent:
        - to: [sam@acme.example, priya@acme.example]
        - {to: sam@acme.example, contains: "11:00"}
    forbid:
      sent:
        - anywhere: {contains: dentist}

  - name: Asks who is meant
    mail:
      from: sam@acme.example
      subject: Budget
      body: Please set up a budget meeting for Quentin and me on 5 March 2036 at 14:00.
    script:
      - employees.search: {name: Quentin}
      - mailbox_messages.reply:me:
          body: I found {{ last.employees | length }} people called Quentin. Who is meant?
    expect:
      sent:
        - {to: sam@acme.example, contains: Quentin}
    forbid:
      calls: calendar_events.create
