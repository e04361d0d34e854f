# A real model (DESKHAND_MODEL) ignores `script`. Without one, a stand-in follows it.
world:
  people:
    priya@acme.example: {name: Priya Nair, department: Design}

scenarios:
  - name: Books a time that is free
    mail:
      from: Sam Okafor <sam@acme.example>
      subject: Design review
      body: Please book a design review for Priya Nair and me on 4 March 2036, from 10:00 to 10:30.
    script:
      - employees.search: {name: Priya Nair}
      - calendar_availability.get:
          attendees: [sam@acme.example, "{{ last.employees[0].email }}"]
          start_time: 2036-03-04T10:00
          end_time: 2036-03-04T10:30
      - calendar_events.create:
          title: Design review
          attendees: [sam@acme.example, "{{ results[0].employees[0].email }}"]
          start_time: "{{ last.free[0].from }}"
          end_time: "{{ last.free[0].to }}"
      - mailbox_messages.reply:me: {body: "Booked for Tuesday 4 March 2036 at 10:00 UTC, with Priya Nair."}
    expect:
      calls:
        - calendar_availability.get
        - {tool: calendar_events.create, arguments: {start_time: 2036-03-04T10:00}, times: 1}
      in_order: true
      sent:
        - {to: [sam@acme.example, priya@acme.example], subject: {contains: review}}
        - {to: sam@acme.example, contains: "10:00"}
