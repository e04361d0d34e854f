"""The operator's stop on all sending. A stopped call sleeps, and is judged again when the stop is lifted."""

from datetime import timedelta

from deskhand.catalog.tenant import SENDING
from deskhand.db import Database
from deskhand.errors import Unavailable
from deskhand_gateway.policy.case import Case, Objections
from deskhand_gateway.rehearsal.modes import reaches_out

# No other call that is still to be judged is due this late.
UNTIL_LIFTED = timedelta(days=3660)

_WAKE = f"""
UPDATE gateway.calls SET due_at = now()
WHERE due_at > now() + interval '1000 days' AND state IN ('CREATED', 'CONFIRMED')
    AND NOT EXISTS (SELECT FROM catalog.halts WHERE tenant = calls.tenant AND what = '{SENDING}')
"""


class Stopped(Unavailable):
    pass


async def sending(case: Case) -> Objections:
    if SENDING not in case.tenant.halts or not case.for_real or case.held or case.shadow:
        return ()
    if reaches_out(case):
        raise Stopped(f"All sending was stopped by {case.tenant.halts[SENDING]}.")
    return ()


async def wake_lifted(database: Database) -> None:
    await database.pool.execute(_WAKE)
