"""What is there before a scenario's first mail."""

from datetime import datetime
from email.utils import parseaddr
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from deskhand.catalog.config.fields import Many, Name, Section, ToolName
from deskhand.catalog.config.own_tools import Document
from deskhand.flow.audience import Address, Audience, parse_address
from deskhand_cli.rehearsal.matching import Json, Matchers

Entity = Literal["Customer", "Vendor", "Invoice", "Bill", "Payment", "BillPayment", "Account", "Item"]
Text = Annotated[str, Field(coerce_numbers_to_str=True)]
Line = Annotated[Text, AfterValidator(lambda text: " ".join(text.split()))]


def _named_address(text: str) -> str:
    address, name = parse_address(text), parseaddr(text)[0].replace('"', "").replace("\\", "")
    return f'"{name}" <{address}>' if name else address


class Mail(Section):
    """The path of an .eml file will do for the whole mail."""

    # A saved mail, relative to the scenario file. It gives everything but `to`, `auth` and `folder`.
    eml: str | None = None
    sender: Annotated[Line, AfterValidator(_named_address)] | None = Field(None, alias="from")
    # The mailbox that gets it. May be left out if only one has an agent.
    to: Address | None = None
    cc: Many[Address] = ()
    # A later mail without a subject is a reply on the same thread.
    subject: Line | None = None
    body: Text = ""
    # By name, each file's path.
    attachments: dict[Line, str] = {}
    headers: dict[Annotated[str, Field(pattern=r"^[!-9;-~]+$")], Line] = {}
    # What Exchange proves of the sender. By default internal for your own domains, and otherwise pass.
    auth: Literal["internal", "pass", "fail"] | None = None
    # Where it arrives. By default the first of the mailbox's `folders`, or else the Inbox.
    folder: Line | None = None

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, value: Any) -> Any:
        return {"eml": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _saved_or_written(self) -> Self:
        if self.eml and self.model_fields_set - {"eml", "to", "auth", "folder"}:
            raise ValueError("with eml, give only to, auth and folder")
        return self


class Person(Section):
    name: str = ""
    job_title: str = ""
    department: str = ""
    manager: Address | None = None
    aliases: Many[Address] = ()
    guest: bool = False


class Article(Section):
    """The path of a file or a folder will do for the whole document."""

    path: str | None = None
    title: Line = ""
    text: Text = ""
    # Narrows the source's audience.
    audience: Audience = ()

    @model_validator(mode="before")
    @classmethod
    def _path_alone(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if bool(self.path) == bool(self.text.strip()):
            raise ValueError("give either path or text")
        return self


class Event(Section):
    title: Line = "Busy"
    # Without an offset, in the time zone of the agent's mailbox.
    start: datetime
    end: datetime
    attendees: Many[Address] = ()


class Answer(Section):
    # What the request must hold in its path, query or body.
    when: Matchers = {}
    status: int = Field(200, ge=200, le=599)
    # JSON, or plain text.
    body: Json = None


def _one_answer(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


class McpTool(Section):
    description: str = Field(pattern=r"\S")
    input_schema: Document = {}


class World(Section):
    # Those in your own domains whom the configuration names, or who write in, are there already.
    people: dict[Address, Person] = {}
    # Members, by the group's address or id.
    groups: dict[Annotated[str, AfterValidator(str.lower)], Many[Address]] = {}
    # Documents, by source.
    knowledge: dict[Name, Many[Article]] = {}
    calendar: dict[Address, tuple[Event, ...]] = {}
    # It came yesterday, and starts no run.
    mail: Many[Mail] = ()
    # By HTTP tool, MCP tool or a connector's connection. The first that fits is given.
    answers: dict[
        ToolName,
        Annotated[
            tuple[Answer, ...], BeforeValidator(_one_answer, json_schema_input_type=list[Answer] | Answer)
        ],
    ] = {}
    # By database, SQL that makes its tables and rows.
    databases: dict[Name, str] = {}
    # Records, under Intuit's names.
    quickbooks: dict[Entity, tuple[Document, ...]] = {}
    # What each tool of an MCP server is said to be. The server is not asked.
    mcp_tools: dict[ToolName, McpTool] = {}
    # Python tools that may run. Their code can reach anything, so the others are inactive.
    python_tools: Many[ToolName] = ()

    def plus(self, more: "World") -> "World":
        """Lists are joined, and an entry of `more` replaces one of the same name."""
        joined = {}
        for name, mine in self:
            theirs = getattr(more, name)
            joined[name] = mine | theirs if isinstance(mine, dict) else mine + theirs
        return self.model_copy(update=joined)
