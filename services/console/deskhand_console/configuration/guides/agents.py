from deskhand_console.configuration.guides.common import MODES, NAME_HINT, audience
from deskhand_console.configuration.sheets import Entry, Group, Sheet

_BRIEF = (
    Entry("instructions", "Instructions", "Anyone who writes to the agent may learn them.", "long", True),
    Entry("mode", "Mode", widget="choice", options=MODES, default="live"),
)
_EQUIPMENT = (
    Entry("tool_sets", "Tool sets", "It gets every tool of each.", "many", among="tool_sets"),
    Entry("skills", "Skills", "It sees what each is for, and reads it when needed.", "many", among="skills"),
    Entry("smes", "Subject-matter experts", "Agents that it may delegate to.", "many", among="agents"),
    Entry("expertise", "Its own expertise", "What agents that may delegate to it are told."),
)
_PEOPLE = (
    Entry("manager", "Manager", "Whom it asks when it names nobody."),
    Entry(
        "approvers", "Approvers", "One address on each line. Without any, every approver decides.", "lines"
    ),
    Entry("recipients", "Known recipients", "It may write to these although no mail names them.", "lines"),
)
_SKILL = (
    Entry(
        "description",
        "Description",
        "What it is for, and when to use it. The model always sees this.",
        "long",
        True,
    ),
    Entry(
        "instructions", "Instructions", "In Markdown. The model reads them when it needs them.", "code", True
    ),
)
_MAILBOX = (
    Entry(
        "agent",
        "Agent",
        "It works mail that arrives from now on.",
        "choice",
        options={"": "None"},
        among="agents",
    ),
    Entry("owner", "Owner", "The person whom it works for. By default, the mailbox itself."),
    audience("audience", "Who else may read its mail", "Name those whom the agent routes mail to."),
    Entry("folders", "Folders", "One on each line. Without any, all that receive mail are watched.", "lines"),
    Entry("signature", "Signature", "In Markdown, below all that its agent writes.", "long"),
)
_ROLE = (
    Entry("permissions", "Permissions", "One on each line. A tool can require them.", "lines"),
    audience("members", "Members", "A role cannot be public."),
)

SHEETS = {
    "agent": Sheet(
        "agents",
        "agent",
        "What it is told, and whom it works with. Its tools have a page of their own.",
        NAME_HINT,
        (Group("", _BRIEF), Group("What it draws on", _EQUIPMENT), Group("People", _PEOPLE)),
        {"mode": "shadow"},
        elsewhere=("tools",),
    ),
    "skill": Sheet(
        "skills",
        "skill",
        "Know-how that an agent reads when it needs it.",
        "Lowercase letters, digits and hyphens, as in refund-policy.",
        (Group("", _SKILL),),
    ),
    "mailbox": Sheet(
        "mailboxes",
        "mailbox",
        "Which agent works it, and who may read it.",
        "Its address.",
        (Group("", _MAILBOX),),
    ),
    "role": Sheet("roles", "role", "Permissions, and who holds them.", NAME_HINT, (Group("", _ROLE),)),
    "source": Sheet(
        "knowledge_sources",
        "knowledge source",
        "Who may read its documents.",
        NAME_HINT,
        (Group("", (audience("audience", "Audience", "By default, the organization."),)),),
    ),
}
