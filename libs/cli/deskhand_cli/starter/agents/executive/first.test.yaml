# A real model (DESKHAND_MODEL) ignores `script`. Without one, a stand-in follows it.
world:
  mail:
    - to: olive@acme.example
      from: Lee Brandt <lee@landlord.example>
      subject: Lease renewal
      body: Please confirm the lease renewal by 15 March.

scenarios:
  - name: Briefs the owner
    mail:
      from: Olive Marsh <olive@acme.example>
      subject: Briefing
      body: Please brief me on what needs my attention.
    script:
      - executions: {output_format: summary}
      - mailbox_messages.search:other: {mailbox_address: olive@acme.example}
      - artifacts.create: {artifact_type: report, title: Briefing, content: "{{ last.messages[0].text }}"}
      - mailbox_messages.reply:me: {body: "To decide: {{ results[1].messages[0].text }}"}
    expect:
      calls: [executions, artifacts.create]
      sent:
        - {to: olive@acme.example, contains: [lease, "15"]}
