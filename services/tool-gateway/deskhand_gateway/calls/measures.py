"""What the metrics are told about a call."""

from datetime import datetime

from deskhand import metrics
from deskhand_gateway.calls.call import Call, Verdict
from deskhand_gateway.policy.case import Case


def count_verdict(case: Case, verdict: Verdict) -> None:
    if metrics.is_on() and not case.call.request.dry_run:
        check = next((it.check for it in case.findings if it.verdict == verdict), "none")
        labels = {"tenant": case.call.tenant, "verdict": verdict, "check": check, "mode": case.record.mode}
        metrics.DECISIONS.count(labels)


def count_ending(call: Call, tool: str) -> None:
    if not metrics.is_on() or not call.outcome or call.request.dry_run:
        return
    outcome = call.outcome.error_kind or "done"
    metrics.CALLS.count({"tenant": call.tenant, "tool": tool, "outcome": outcome, "mode": call.record.mode})
    plan = call.record.plan or {}
    # A plan with a place only saves a draft.
    replied = plan.get("action") == "reply" and not (plan.get("place") or call.shadow)
    if replied and not call.outcome.error and (received := plan.get("original_received_at")):
        delay = (call.updated_at - datetime.fromisoformat(received)).total_seconds()
        metrics.REPLY_DELAY.record(max(delay, 0), {"tenant": call.tenant, "agent": call.request.agent})
