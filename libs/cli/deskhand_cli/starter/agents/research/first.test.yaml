# A real model (DESKHAND_MODEL) ignores `script`. Without one, a stand-in follows it.
world:
  knowledge:
    library:
      - {title: Packaging standard, text: From 2036 all our boxes must hold 80% recycled fibre or more.}
  mail:
    - to: projects@acme.example
      from: Vera Holm <vera@boxworks.example>
      subject: Boxworks offer
      body: Our boxes hold 65% recycled fibre.

scenarios:
  - name: Sets a supplier's offer against our standard
    mail:
      from: Sam Okafor <sam@acme.example>
      subject: Boxworks
      body: Does the offer from Boxworks meet our packaging standard?
    script:
      - knowledge_base.search: {query: packaging standard}
      - mailbox_messages.search:other: {mailbox_address: projects@acme.example, keywords: Boxworks}
      - artifacts.create:
          artifact_type: report
          title: Boxworks and our packaging standard
          content: "{{ results[0].references[0].text }} Boxworks wrote: {{ last.messages[0].text }}"
      - mailbox_messages.reply:me:
          body: "No. {{ results[0].references[0].text }} Boxworks wrote: {{ results[1].messages[0].text }}"
    expect:
      calls:
        - {tool: artifacts.create, arguments: {content: {contains: ["80", "65"]}}}
      sent:
        - {to: sam@acme.example, contains: ["80", "65"]}
