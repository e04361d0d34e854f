"""Runs that other runs ask for, by reminder or by delegation, and what bounds them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from deskhand import agenda
from deskhand.agenda import Start
from deskhand.db import Row
from deskhand.errors import Forbidden
from deskhand.flow.authority import Context
from deskhand.progress import progress_of
from deskhand.runtime import Runtime
from deskhand_gateway.tools.tool import Use

DEEPEST = 3
# For one mail, request or slot, however the runs branch.
MOST_DESCENDANTS = 50
# A cancellation takes this row's lock too, so it either finds the new start or is seen here.
_CANCELLED = "SELECT state = 'cancelled' FROM orchestrator.runs WHERE id = $1 FOR SHARE"


@dataclass(frozen=True)
class Lineage:
    use: Use
    # What started the calling run, if no mail did.
    start: Start | None
    root: str
    thread: str

    @classmethod
    async def of(cls, runtime: Runtime, use: Use) -> "Lineage":
        if use.direct:
            return cls(use, None, use.call_id, use.run_id)
        start = await agenda.start_of(runtime.database, use.run_id)
        run = await progress_of(runtime.database, use.tenant.name, use.run_id)
        thread = (start and start.thread) or (run.thread if run else use.run_id)
        return cls(use, start, (start and start.root) or use.run_id, thread)

    def for_itself(self) -> dict[str, Any]:
        """The fields of a start that goes on with this run's work, under its authority and label."""
        use, above = self.use, self.start.above if self.start else ()
        line = {"parent": use.run_id, "root": self.root, "above": above}
        return {"agent": use.agent, "context": use.context, **line}

    def for_sme(self, sme: str) -> dict[str, Any]:
        """The same for another agent, which gets the requester and the label but not the mail."""
        use, fields = self.use, self.for_itself()
        above = (*fields["above"], use.agent)
        if sme not in use.tenant.config.agents[use.agent].smes:
            raise Forbidden(f"Agent {use.agent} may not delegate to {sme[:100]}. This is final.")
        if sme in above:
            raise Forbidden(f"This work came from {sme}, so it cannot be handed back. This is final.")
        if len(above) > DEEPEST:
            raise Forbidden(f"Work can be handed on {DEEPEST} times at most. Do it yourself.")
        if use.tenant.config.agents[sme].mode == "shadow" != use.context.mode:
            raise Forbidden(f"Agent {sme} is in shadow mode, so it takes no real work. This is final.")
        kept = {
            name: getattr(use.context, name)
            for name in ("requester", "label", "vouched", "hops", "token", "mode")
        }
        context = Context(mailbox=use.tenant.only_mailbox(sme), **kept)
        return fields | {"agent": sme, "context": context, "above": above}


async def put_on_agenda(runtime: Runtime, use: Use, start: Start, at: datetime | None = None) -> Row:
    """Under the call's id, so that a second attempt finds the first one's row."""
    async with runtime.database.transaction() as connection:
        if await connection.fetchval(_CANCELLED, use.run_id):
            raise Forbidden("The run was cancelled.")
        if await agenda.count_in_line(connection, use.tenant.name, use.call_id, start) > MOST_DESCENDANTS:
            raise Forbidden(f"This work has had its {MOST_DESCENDANTS} reminders and delegations.")
        row = await agenda.add(connection, use.tenant.name, use.call_id, start, at or runtime.lease)
    if row["run_id"]:
        agenda.announce(runtime.bus, row)
    return row
