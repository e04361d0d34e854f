"""Why a call was allowed, held or denied, in sentences."""

from deskhand_gateway.calls.call import Call, Finding
from deskhand_gateway.calls.states import State

_VERBS = {"allow": "Allowed", "hold": "Held", "deny": "Denied"}


def explain(call: Call) -> list[str]:
    record, requester = call.record, call.request.context.requester
    lines = [f"Asked for {requester.address or 'a mail without a sender'} ({requester.trust})."]
    if (via := call.request.via) and via.topic:
        lines.append(f"Topic {via.topic} matched.")
    if via and via.parent:
        lines.append(f"It is step {via.step} of the flow {via.flows[-1]}, call {via.parent}.")
    lines += map(_sentence, record.approval.holds if record.approval else ())
    decided = [f"{it.by} {it.what} it at {it.at:%Y-%m-%d %H:%M:%S} UTC." for it in record.decisions]
    judged = [_sentence(finding) for finding in record.findings]
    if record.plan and all(finding.verdict == "allow" for finding in record.findings):
        judged.append("Allowed: it passed every check.")
    lines += decided + judged if record.approval else judged + decided
    if call.verdict == "unknown":
        lines.append("It builds on an earlier call that was not carried out, so its live verdict is unknown.")
    if call.shadow:
        lines.append("Shadow mode: nothing was changed, and nobody was asked.")
    if call.outcome and call.outcome.error_kind in ("failed", "rejected", "unknown_outcome"):
        lines.append(call.outcome.error)
    elif record.delay and call.state is not State.DONE:
        lines.append(f"Delayed: {record.delay}")
    return lines


def _sentence(finding: Finding) -> str:
    return f"{_VERBS[finding.verdict]} by the {finding.check} check: {finding.reason}"
