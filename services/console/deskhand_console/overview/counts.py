"""What one ended run adds to the totals."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from deskhand.db import Row

# In seconds. Totals are kept by these, so changing them would misfile what is stored.
REPLY_BOUNDS = (10, 60, 300, 3600, 4 * 3600, 86400)
REPLY, HOLD = "reply:", "hold:"


def counts_of(run: Row, tokens: Row, calls: Sequence[Row]) -> Counter[str]:
    if run["state"] == "joined":
        return Counter()
    counts = Counter({_outcome(run): 1, "input_tokens": tokens["input"], "output_tokens": tokens["output"]})
    for call in calls:
        record = call["record"]
        findings = [*record.get("findings", ()), *(record.get("approval") or {}).get("holds", ())]
        counts.update({HOLD + it["check"] for it in findings if it["verdict"] == "hold"})
    if delays := [it for it in map(_reply_delay, calls) if it is not None]:
        counts[f"{REPLY}{bisect_right(REPLY_BOUNDS, min(delays))}"] = 1
    return +counts


def _outcome(run: Row) -> str:
    if run["shadow"]:
        return "shadow"
    if run["state"] == "completed":
        return "with_person" if run["asked_person"] else "alone"
    return str(run["state"])


def _reply_delay(call: Row) -> float | None:
    plan = call["record"].get("plan") or {}
    # A plan with a place only saves a draft.
    sent = call["state"] == "DONE" and plan.get("action") == "reply" and not plan.get("place")
    if sent and (received := plan.get("original_received_at")):
        return float((call["updated_at"] - datetime.fromisoformat(received)).total_seconds())
    return None
