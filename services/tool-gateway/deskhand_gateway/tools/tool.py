"""What a tool declares, what it is given, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import Field, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from deskhand.calls import Outcome, Response
from deskhand.calls import model_name as model_name
from deskhand.catalog.applications import ApplicationName
from deskhand.catalog.config.fields import Approval, Effect, Feature, Section
from deskhand.catalog.tenant import Tenant
from deskhand.errors import DeskhandError, Invalid, OutcomeUnknown
from deskhand.expressions import Variables, as_markdown, fill
from deskhand.flow.audience import admits
from deskhand.flow.authority import Context
from deskhand.flow.labels import Label, Source
from deskhand.modes import Mode
from deskhand.values import Value, describe_errors
from deskhand_gateway.tools.kit import Kit

Json = dict[str, Any]


class Arguments(Section):
    """Models send null for what they mean to leave out, as YAML does."""

    @classmethod
    def unshown(cls, tenant: Tenant) -> frozenset[str]:
        """See Tool.unshown."""
        return frozenset()


class Place(Value):
    name: str
    readers: frozenset[str]


class Plan(Value):
    """Exactly what a call would do: the dry run, the approval card, and what the policy judges."""

    summary: str
    # Everyone whom it is addressed to.
    recipients: tuple[str, ...] = ()
    # Where its content is put, if it does not go straight to its recipients.
    place: Place | None = None
    # It is put in that place, and goes to its recipients as well.
    delivered: bool = False
    # What it passes on besides its arguments, such as a quoted mail.
    carries: tuple[Source, ...] = ()
    # The envelope of the mail that it is about.
    envelope: frozenset[str] = frozenset()
    # It changes something outside Microsoft 365, and not in a configured route.
    external_write: bool = False
    # This use of it is persistent, although others are not.
    persistent: bool = False
    # Covers the stored data that it shows, such as a subject, for a caller who is shown it.
    quotes: Label = Field(Label(), exclude=True)

    def once(self) -> str | None:
        """Names an effect that a run may have only once. None means these very arguments."""
        return None


@dataclass(frozen=True, slots=True)
class Result:
    value: Any
    label: Label = Label()
    ending: str | None = None
    # The strictest that the calls which it made were under.
    mode: Mode = field(default="live", kw_only=True)
    response: Response | None = None


class ToolFailed(DeskhandError):
    """Final. The label covers whatever the message quotes."""

    def __init__(self, message: str, label: Label) -> None:
        super().__init__(message)
        self.label = label


class Concluded(Exception):
    """The calls that it made have ended it, with this error."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class NotSeenYet(DeskhandError):
    """The call may have taken effect, and a later look may tell."""


class UnderWay(DeskhandError):
    """Something else is carrying the call out, and its run may sleep.

    `recover` is asked again after `wait`, or at once when a tool.requested event names the call.
    """

    def __init__(self, message: str, wait: timedelta, *, for_person: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        self.for_person = for_person


@dataclass(slots=True)
class Use:
    """One attempt at one call."""

    tenant: Tenant
    context: Context
    call_id: str
    # A run, or a calling service's session.
    run_id: str
    agent: str
    # From a service, not from a run.
    direct: bool
    # The knowledge sources that it is confined to, if it is.
    sources: frozenset[str] | None = None
    attempts: int = 0
    # While it runs: the row's version, which fences off a replica that was frozen, and the plan's hash.
    version: int = 0
    plan_hash: str = ""

    def may_read(self, source: Source) -> bool:
        """Flow rule 3: reads are filtered by who asked."""
        return admits(source.readers, self.context.requester.keys)


class _Untitled(GenerateJsonSchema):
    """Titles and null alternatives only cost a model tokens."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])

    def generate_inner(self, schema: Any) -> Json:
        generated = super().generate_inner(schema)
        # Behind a validator, pydantic words a list's length as a string's.
        names = {"minLength": "minItems", "maxLength": "maxItems"} if generated.get("type") == "array" else {}
        return {names.get(key, key): it for key, it in generated.items()}

    def default_schema(self, schema: Any) -> Json:
        generated = super().default_schema(schema)
        return {key: it for key, it in generated.items() if key != "default" or it not in (None, [], "")}


A = TypeVar("A")
P = TypeVar("P", bound=Plan)
M = TypeVar("M", bound=Arguments)


class Tool(ABC, Generic[A, P]):
    name: str
    description: str
    effect: Effect
    application: ApplicationName | None = None
    # The least Graph permissions that it needs.
    graph_roles: tuple[str, ...] = ()
    feature: Feature | None = None
    # The connection that it uses, for its badge and its limits.
    connection: str | None = None
    # Why an operator must accept its definition again, if they must.
    needs_consent: str = ""
    # What an operator's tool has from its type. The tool's settings come first.
    prompt: str = ""
    strict: bool = False
    # It changes nothing beyond its own run, except through calls that are judged one by one under that
    # run's context. So it is carried out in every mode.
    contained: bool = False
    # Only a run whose client can carry it out is offered it.
    needs_client: bool = False
    # Its approval mode where the operator has set none.
    default_approval: Approval | None = None
    # JSON Schema of what a person fills in before it runs.
    form: Json | None = None
    # Its arguments may hold a question for the requester.
    asks: bool = False
    # The parameters that it renders from Markdown or HTML.
    markup: tuple[str, ...] = ()
    # Tries, with backoff, while what it needs is unavailable. By default that lasts about a day.
    attempts: int = 300

    @property
    @abstractmethod
    def parameters(self) -> Json: ...

    @property
    def previews(self) -> bool:
        return self.effect is not Effect.READ

    @abstractmethod
    def parse(self, arguments: Json, inputs: Json) -> A:
        """Raises Invalid."""

    def meet(self, tools: Mapping[str, "AnyTool"]) -> None:
        """Shows it all of its tenant's tools, by the names that models see."""

    def unshown(self, tenant: Tenant) -> frozenset[str]:
        """The parameters that a run's model has no use for. Small models fill in what they see."""
        return frozenset()

    def filled(self, name: str, shape: Any, variables: Variables) -> Any:
        """A parameter's value from its template. The template's own values must not become markup."""
        return fill(shape, variables, as_markdown if name in self.markup else str)

    def check_inputs(self, inputs: Json) -> None:
        raise Invalid(f"{self.name} has no form.")

    def only_reads(self, arguments: A) -> bool:
        """For a tool that has both actions that read and actions that write."""
        return False

    def other_mailbox(self, arguments: A) -> str | None:
        """The mailbox that it opens, if not the agent's own."""
        return None

    def pinned(self, arguments: A) -> dict[str, object]:
        """The arguments that must be the requester's address."""
        return {}

    @abstractmethod
    async def plan(self, use: Use, arguments: A) -> P:
        """Never writes."""

    @abstractmethod
    async def run(self, use: Use, arguments: A, plan: P) -> Result:
        """Raises Unavailable if nothing happened, and OutcomeUnknown if something may have."""

    async def recover(self, use: Use) -> Result | None:
        """After an attempt that did not report back: its result, or None if it certainly had no effect."""
        raise OutcomeUnknown(f"{self.name} was cut off, and may or may not have taken effect.")


AnyTool = Tool[Any, Any]


class BuiltIn(Tool[M, P]):
    arguments: type[M]

    def __init__(self, kit: Kit) -> None:
        self.kit = kit
        self.runtime = kit.runtime

    @cached_property
    def parameters(self) -> Json:
        schema = self.arguments.model_json_schema(schema_generator=_Untitled)
        return {key: it for key, it in schema.items() if key not in ("title", "description")}

    def unshown(self, tenant: Tenant) -> frozenset[str]:
        return self.arguments.unshown(tenant)

    def parse(self, arguments: Json, inputs: Json) -> M:
        try:
            return self.arguments.model_validate(arguments)
        except ValidationError as error:
            raise Invalid(describe_errors(error.errors())) from None


class Reader(BuiltIn[M, Plan]):
    effect = Effect.READ

    async def plan(self, use: Use, arguments: M) -> Plan:
        return Plan(summary=f"Read with {self.name}")
