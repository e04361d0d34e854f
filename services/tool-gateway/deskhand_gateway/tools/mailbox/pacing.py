"""Keeps each mailbox within Exchange's sending limits, across replicas. A send past them is given a turn."""

from deskhand.errors import Forbidden, Unavailable
from deskhand.runtime import Runtime
from deskhand_gateway.tools.mailbox.plan import MailPlan
from deskhand_gateway.tools.tool import Use

# A newcomer stands behind all who wait. One whose turn has come minds only what has really been sent.
_TAKE = """
WITH own AS (SELECT at FROM gateway.send_turns WHERE call_id = $1),
ahead AS NOT MATERIALIZED (
    SELECT at, recipients FROM gateway.send_turns
    WHERE (tenant, mailbox) = ($2, $3) AND at > now() - interval '1 day' AND call_id <> $1
        AND (taken OR (at > now() - interval '1 minute' AND NOT EXISTS (SELECT FROM own)))),
turn AS MATERIALIZED (
    SELECT greatest(
        now(),
        (SELECT at FROM own),
        (SELECT at + interval '1 minute' FROM ahead WHERE at > now() - interval '1 minute'
         ORDER BY ahead.at DESC OFFSET $5::bigint - 1 LIMIT 1),
        (SELECT max(at) + interval '1 day'
         FROM (SELECT at, sum(recipients) OVER (ORDER BY at DESC) AS since FROM ahead) AS running
         WHERE since + $4::int > $6 AND (SELECT sum(recipients) FROM ahead) + $4::int > $6)) AS at),
forgotten AS (
    DELETE FROM gateway.send_turns
    WHERE (tenant, mailbox) = ($2, $3) AND at < now() - interval '1 day' AND call_id <> $1)
INSERT INTO gateway.send_turns SELECT $1, $2, $3, $4, at, at = now() FROM turn
ON CONFLICT (call_id) DO UPDATE SET at = excluded.at, taken = excluded.taken, recipients = $4
RETURNING at - now()
"""


async def take_turn(runtime: Runtime, use: Use, plan: MailPlan) -> None:
    """Raises Unavailable, with the time to wait, unless it may send now."""
    microsoft, tenant, recipients = use.tenant.config.microsoft, use.tenant.name, len(plan.recipients)
    assert microsoft, "the badge check has passed"
    if recipients > microsoft.recipients_per_day:
        raise Forbidden(f"A mailbox may write to {microsoft.recipients_per_day} recipients a day.")
    limits = (microsoft.sends_per_minute, microsoft.recipients_per_day)
    [wait] = await runtime.database.grouped(
        _TAKE,
        use.call_id,
        tenant,
        plan.mailbox,
        recipients,
        *limits,
        locks=[f"turns {tenant} {plan.mailbox}"],
    )
    if wait:
        raise Unavailable("It waits its turn, within Exchange's limits on sending.", wait.total_seconds())
