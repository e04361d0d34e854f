"""The call sleeps until its client answers, or until the time is up."""

from datetime import timedelta

from deskhand import agenda
from deskhand.catalog.config.client_tools import ClientTool
from deskhand.catalog.config.fields import Effect
from deskhand.client_calls import Answer, Asked, ClientCalls
from deskhand.db import Row
from deskhand.errors import Invalid, OutcomeUnknown
from deskhand.flow.audience import ORGANIZATION
from deskhand.flow.labels import Label, Source
from deskhand.flow.links import links_in
from deskhand.values import to_json
from deskhand_gateway.tools.http.portable import for_models
from deskhand_gateway.tools.http.schema import Schema
from deskhand_gateway.tools.kit import Kit
from deskhand_gateway.tools.tool import Json, Place, Plan, Result, Tool, ToolFailed, UnderWay, Use

# An answer wakes the call. These looks are a safety net, and grow rarer as the wait grows.
_FIRST_LOOK, _RAREST_LOOK, _SOONEST = timedelta(seconds=5), timedelta(hours=1), timedelta(milliseconds=50)


class ClientPlan(Plan):
    arguments: Json


class ClientCall(Tool[Json, ClientPlan]):
    needs_client = True

    def __init__(self, kit: Kit, name: str, definition: ClientTool, strict: bool) -> None:
        self.name, self.description, self.effect = name, definition.description, definition.effect
        self.strict = strict
        self._definition, self._database = definition, kit.runtime.database
        where = f"client_tools.{name}"
        self._inputs = Schema.in_either_format(definition.input_schema, f"{where}.input_schema")
        self._parameters = for_models(self._inputs.document, f"{where}.input_schema")
        self._output: Json = {"type": "object"}
        if definition.output_schema is not None:
            self._output = Schema.in_either_format(
                definition.output_schema, f"{where}.output_schema"
            ).document

    @property
    def parameters(self) -> Json:
        return self._parameters

    def parse(self, arguments: Json, inputs: Json) -> Json:
        return self._inputs.read(arguments, strict=self.strict)

    async def plan(self, use: Use, arguments: Json) -> ClientPlan:
        start = None if use.direct else await agenda.start_of(self._database, use.run_id)
        if not (start and self.name in start.client_tools):
            raise Invalid(
                f"{self.name} works only in a task or chat whose client said that it can carry it out."
            )
        return ClientPlan(
            summary=f"Ask the client {start.caller} to carry out {self.name}",
            place=Place(name=f"what the client {start.caller} is sent", readers=frozenset({_reader(use)})),
            external_write=self.effect is not Effect.READ,
            arguments=arguments,
        )

    async def run(self, use: Use, arguments: Json, plan: ClientPlan) -> Result:
        calls = ClientCalls(self._database)
        earlier = await calls.latest(use.call_id)
        if not earlier or earlier["expired"] or (earlier["answer"] or {}).get("error"):
            asked = Asked(tool=self.name, arguments=arguments, output_schema=self._output)
            timeout = timedelta(seconds=self._definition.timeout_seconds)
            await calls.ask(use.tenant.name, use.run_id, use.call_id, use.attempts, asked, timeout)
        if not (result := await self.recover(use)):
            raise Invalid("The call was erased.")
        return result

    async def recover(self, use: Use) -> Result | None:
        row = await ClientCalls(self._database).latest(use.call_id)
        return self._report(use, row) if row else None

    def _report(self, use: Use, row: Row) -> Result:
        if row["answer"]:
            answer = Answer.model_validate(row["answer"])
            label = self._label(use, answer)
            if answer.error:
                raise ToolFailed(f"The client says: {answer.error}", label)
            return Result(answer.result, label)
        if not row["expired"]:
            look = min(max(row["waited"], _FIRST_LOOK), _RAREST_LOOK, max(row["remaining"], _SOONEST))
            raise UnderWay("It waits for the client.", look)
        if row["shown"] and self.effect is not Effect.READ:
            raise OutcomeUnknown("The client was given the call, and did not answer in time.")
        raise ToolFailed("The client did not answer in time.", Label())

    def _label(self, use: Use, answer: Answer) -> Label:
        """Like the client's request, it is for the client and the mailbox's readers."""
        context = use.context
        readers = {_reader(use), *(use.tenant.mailbox_audience(context.mailbox) if context.mailbox else ())}
        return Label.of(
            Source(name=f"the client's answer to {self.name}", readers=frozenset(readers)),
            outside=not (self._definition.trusted and context.requester.trust.inside),
            links=links_in(to_json(answer).decode().replace("\\n", " ")),
        )


def _reader(use: Use) -> str:
    """A token without a subject stands for the organization."""
    address = use.context.requester.address
    return address if "@" in address else ORGANIZATION
