"""What applying a configuration would change. Nothing is stored."""

from datetime import datetime

from deskhand.catalog.config import Config
from deskhand.runtime import Runtime
from deskhand.values import Value
from deskhand_gateway.people.approvers import unattended
from deskhand_gateway.rehearsal.diff import Difference, differences
from deskhand_gateway.rehearsal.replay import Replay, replay
from deskhand_gateway.setup import checked, proposed
from deskhand_gateway.tools.toolbox import open_toolbox
from deskhand_gateway.workshop.ownership import ConsoleEdits, overruled

_LABELS = (
    "An audience or an owner changes. A replayed call keeps what its run had read, labelled as it was then, "
    "so the replay may miss what this change would hold or allow."
)


class ApplyPlan(Value):
    tenant: str
    differences: tuple[Difference, ...]
    # Unset for a new tenant, and when nothing differs.
    replay: Replay | None
    warnings: tuple[str, ...]


async def plan_of(
    runtime: Runtime, config: Config, edits: ConsoleEdits, since: datetime, most: int
) -> ApplyPlan:
    """Refuses where `apply` would."""
    proposal, previous = await proposed(runtime, config, edits)
    tenant, _ = await checked(runtime, proposal, previous)
    found, replayed = differences(previous.config if previous else None, tenant.config), None
    warnings = [*overruled(tenant), *unattended(tenant)]
    if previous and found and most:
        async with open_toolbox(runtime) as toolbox:
            replayed = await replay(runtime, toolbox, previous, tenant, since, most)
        if any(word in it.path for it in found for word in ("audience", "owner")):
            warnings.append(_LABELS)
    return ApplyPlan(tenant=tenant.name, differences=tuple(found), replay=replayed, warnings=tuple(warnings))
