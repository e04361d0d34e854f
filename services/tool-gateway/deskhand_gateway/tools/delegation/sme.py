"""One tool for each agent that others may delegate to. The work is a run of that agent."""

from datetime import UTC, datetime, timedelta
from typing import Literal, Self

from pydantic import Field, model_validator

from deskhand import agenda
from deskhand.agenda import Start
from deskhand.catalog.config.agents import Agent, sme_tool
from deskhand.catalog.config.fields import Effect
from deskhand.db import Row
from deskhand.errors import NotFound
from deskhand.flow.labels import Label
from deskhand.ids import parse_id
from deskhand.progress import progress_of
from deskhand_gateway.tools.kit import Kit
from deskhand_gateway.tools.lineage import Lineage, put_on_agenda
from deskhand_gateway.tools.tool import Arguments, BuiltIn, Plan, Result, UnderWay, Use

_PLAN = "SELECT record FROM gateway.calls WHERE id = $1"
# The run's end wakes the call. These looks are a safety net, and grow rarer as the wait grows.
_FIRST_LOOK, _RAREST_LOOK = timedelta(seconds=2), timedelta(hours=1)


class SmeArguments(Arguments):
    action: Literal["invoke", "status"] = "invoke"
    task_prompt: str = Field("", max_length=50_000, description="The task. The expert sees nothing else.")
    invocation_id: str = Field("", max_length=100, description="For status: the id that invoke gave.")
    wait: bool | None = Field(
        None, description="Wait for the answer. By default invoke waits, status does not."
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = "task_prompt" if self.action == "invoke" else "invocation_id"
        if not getattr(self, needed).strip():
            raise ValueError(f"{self.action} needs {needed}")
        return self


class SmePlan(Plan):
    task: str = ""
    invocation_id: str
    wait: bool

    def once(self) -> str | None:
        return f"{self.summary} {self.task}"


class Sme(BuiltIn[SmeArguments, SmePlan]):
    arguments = SmeArguments
    effect = Effect.REVERSIBLE
    contained = True

    def __init__(self, kit: Kit, sme: str, settings: Agent) -> None:
        super().__init__(kit)
        self._sme = sme
        self.name = sme_tool(sme)
        self.description = (
            f"Ask the expert {sme} for help, or check on a request. {settings.expertise}".strip()
        )

    def only_reads(self, arguments: SmeArguments) -> bool:
        return arguments.action == "status"

    async def plan(self, use: Use, arguments: SmeArguments) -> SmePlan:
        if arguments.action == "status":
            asked = parse_id(arguments.invocation_id, "invocation")
            return SmePlan(summary=f"Check on {self._sme}", invocation_id=asked, wait=bool(arguments.wait))
        (await Lineage.of(self.runtime, use)).for_sme(self._sme)
        return SmePlan(
            summary=f"Delegate to {self._sme}",
            task=arguments.task_prompt.strip(),
            invocation_id=use.call_id,
            wait=arguments.wait is not False,
        )

    async def run(self, use: Use, arguments: SmeArguments, plan: SmePlan) -> Result:
        lineage = await Lineage.of(self.runtime, use)
        if plan.task:
            title = f"A task from agent {use.agent}"
            start = Start(origin="delegation", title=title, text=plan.task, **lineage.for_sme(self._sme))
            return await self._report(use, await put_on_agenda(self.runtime, use, start), plan.wait)
        row = await agenda.find(self.runtime.database, use.tenant.name, plan.invocation_id)
        ours = row and (row["parent"] == use.run_id or row["root"] == lineage.root)
        if not (row and ours and (row["origin"], row["agent"]) == ("delegation", self._sme)):
            raise NotFound(f"This work has made no invocation {plan.invocation_id} of {self._sme}.")
        return await self._report(use, row, plan.wait)

    async def recover(self, use: Use) -> Result | None:
        plan = SmePlan.model_validate((await self.runtime.database.pool.fetchval(_PLAN, use.call_id))["plan"])
        row = await agenda.find(self.runtime.database, use.tenant.name, plan.invocation_id)
        return await self._report(use, row, plan.wait) if row else None

    async def _report(self, use: Use, row: Row, wait: bool) -> Result:
        database, about = self.runtime.database, {"invocation_id": row["id"]}
        run = await progress_of(database, use.tenant.name, row["run_id"])
        if run and run.context and run.context.mode == "shadow" != use.context.mode:
            why = f"Agent {self._sme} was put in shadow mode, so its work cannot be relied on."
            return Result(about | {"status": "failed", "error": why})
        if run and run.ended:
            said = {"answer" if run.state == "completed" else "error": run.note}
            return Result(about | {"status": run.state} | said, run.context.label if run.context else Label())
        asker = await progress_of(database, use.tenant.name, use.run_id)
        if asker and asker.overtaken:
            return Result(
                about | {"status": "running", "note": "Mail has arrived. Read it, then use status."}
            )
        if wait:
            waited = datetime.now(UTC) - row["created_at"]
            raise UnderWay(f"It waits for agent {self._sme}.", min(max(waited, _FIRST_LOOK), _RAREST_LOOK))
        return Result(about | {"status": "running"})
