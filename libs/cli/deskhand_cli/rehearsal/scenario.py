"""A scenario file."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from deskhand.catalog.config.fields import Name, Section, ToolName
from deskhand.catalog.config.own_tools import Document, as_stored
from deskhand.expressions import Shape, Template, check_variables, paths_in
from deskhand_cli.rehearsal.checks import Checked
from deskhand_cli.rehearsal.matching import Matchers
from deskhand_cli.rehearsal.world import Line, Mail, Text, World

_Arguments = Annotated[dict[str, Shape] | None, BeforeValidator(as_stored)]


class Turn(Section):
    """`TOOL: ARGUMENTS` will do for one call, and a text for `say`."""

    calls: dict[ToolName, _Arguments] = {}
    say: Template | None = None
    # Who takes the turn: another agent, or a prompt tool. By default the mailbox's agent.
    by: Name | ToolName | None = None

    @model_validator(mode="before")
    @classmethod
    def _calls_alone(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.keys().isdisjoint(cls.model_fields):
            return {"calls": value}
        return {"say": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if bool(self.calls) == bool(self.say):
            raise ValueError("give either calls or say")
        check_variables(paths_in([self.calls, self.say]), ("last", "results"))
        return self


class Decision(Section):
    """What a person does about a call that waits. Exactly one of approve, reject, answer and submit."""

    approve: ToolName | None = None
    reject: ToolName | None = None
    # The answer to a question.
    answer: Text | None = None
    # The tool whose form is filled in.
    submit: ToolName | None = None
    # Only for a call that has these.
    arguments: Matchers = {}
    # The form's values, or the approver's changes to the arguments.
    values: Document = {}
    # With reject: what the agent is told.
    comment: Text = ""
    # With answer: the agent may pass it on to the sender.
    share: bool = False

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if sum(map(bool, (self.approve, self.reject, self.answer, self.submit))) != 1:
            raise ValueError("give one of approve, reject, answer and submit")
        return self

    @property
    def tool(self) -> str | None:
        return self.approve or self.reject or self.submit


class Step(Checked):
    mail: Mail
    # The stand-in model's turns. A real model ignores them.
    script: tuple[Turn, ...] | None = None
    # Each must be needed, in any order.
    decisions: tuple[Decision, ...] = ()


class Scenario(Checked):
    """Its `expect` and `forbid` cover all of its steps."""

    name: Line = Field(min_length=1, max_length=200)
    # Added to the file's.
    world: World = World()
    mail: Mail | None = None
    # The stand-in model's turns. A real model ignores them.
    script: tuple[Turn, ...] | None = None
    # Each must be needed, in any order.
    decisions: tuple[Decision, ...] = ()
    # In place of mail, script and decisions: several mails, each after the last one's work has settled.
    steps: tuple[Step, ...] = ()

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if bool(self.mail) == bool(self.steps):
            raise ValueError("give either mail or steps")
        if self.steps and (self.script is not None or self.decisions or self.expect.run):
            raise ValueError("with steps, give script, decisions and expect.run in each step")
        if not (self.has_checks or any(it.has_checks for it in self.steps)):
            raise ValueError("it expects and forbids nothing, so it proves nothing")
        return self

    @property
    def all_steps(self) -> tuple[Step, ...]:
        if not self.mail:
            return self.steps
        return (Step.model_construct(**{name: getattr(self, name) for name in Step.model_fields}),)


class ScenarioFile(Section):
    # Relative to this file. By default the nearest deskhand.yaml, here or in a folder above.
    config: str | None = None
    # For the configuration's ${NAME}. The environment is not read, and secrets need no value.
    variables: dict[str, Text] = {}
    world: World = World()
    scenarios: tuple[Scenario, ...]

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        if not (names := [it.name for it in self.scenarios]):
            raise ValueError("scenarios: give at least one")
        if len(set(names)) < len(names):
            raise ValueError(f"scenarios: the name {max(names, key=names.count)!r} is given twice")
        return self
