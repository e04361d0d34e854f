"""What a run has for its requester besides its last words: a question that it waits on, or a card."""

from deskhand.calls import Question
from deskhand.db import Database
from deskhand.flow.labels import Label
from deskhand.v1 import runs_pb2 as pb
from deskhand.values import to_json

_WAITING = """
SELECT id, request, record FROM gateway.calls WHERE run_id = $1 AND state IS NOT DISTINCT FROM 'WAITING_INPUT'
"""
_BEFORE_LAST = """
SELECT requests FROM orchestrator.turns
WHERE run_id = $1 AND number = (SELECT turns - 1 FROM orchestrator.runs WHERE id = $1)
"""
_OUTCOMES = "SELECT outcome FROM gateway.calls WHERE id = ANY ($1)"


async def waiting(database: Database, run_id: str) -> tuple[list[pb.RunQuestion], Label]:
    """With their label. A flow's step may show what the run itself has not read yet."""
    questions, label = [], Label()
    for call_id, request, record in sorted(
        await database.pool.fetch(_WAITING, run_id), key=lambda row: row["id"]
    ):
        if asked := (record.get("filling") or {}).get("question"):
            question = Question.model_validate(asked)
            label &= Label.model_validate(request["context"]["label"])
            label &= Label.model_validate(record["filling"]["label"])
            questions.append(
                pb.RunQuestion(
                    call_id=call_id,
                    text=question.text,
                    form_schema_json=to_json(question.form).decode(),
                    card_json=to_json(question.card).decode() if question.card else "",
                )
            )
    return questions, label


async def last_card(database: Database, run_id: str, words: str) -> str:
    """The card that a completed run's last words stand for, as JSON."""
    if requests := await database.pool.fetchval(_BEFORE_LAST, run_id):
        for [outcome] in await database.pool.fetch(_OUTCOMES, [it["id"] for it in requests]):
            if (
                (response := (outcome or {}).get("response"))
                and response["card"]
                and response["text"] == words
            ):
                return to_json(response["card"]).decode()
    return ""
