"""What a call's record keeps about its inputs."""

from datetime import datetime
from typing import Any

from deskhand.calls import Question
from deskhand.flow.labels import Label
from deskhand.values import Value


class Filling(Value):
    # `now` in its formulas. It stands still, so that a plan is the same once it has been approved.
    at: datetime
    # The inputs that the agent did not write, and what they were made of.
    values: dict[str, Any] = {}
    label: Label = Label()
    # As the requester gave them, and how often they have answered.
    answers: dict[str, Any] = {}
    tries: int = 0
    question: Question | None = None

    def but(self, **changes: Any) -> "Filling":
        return self.model_copy(update=changes)

    def having_heard(self, answers: dict[str, Any]) -> "Filling":
        """Only what was asked for counts."""
        asked = self.question.form["properties"] if self.question else ()
        heard = {name: it for name, it in answers.items() if name in asked}
        return self.but(answers=self.answers | heard, tries=self.tries + 1, question=None)
