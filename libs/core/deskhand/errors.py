"""Domain errors. Only the edges turn them into HTTP or gRPC statuses."""

import math


class DeskhandError(Exception):
    """Its message is fit to show to the caller."""


class Invalid(DeskhandError):
    pass


class NotFound(DeskhandError):
    pass


class Conflict(DeskhandError):
    pass


class Unauthenticated(DeskhandError):
    pass


class Forbidden(DeskhandError):
    pass


class Unavailable(DeskhandError):
    """Nothing happened, and a later try may work."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Throttled(Unavailable):
    """The caller asks too often."""

    retry_after: float


class OutcomeUnknown(DeskhandError):
    """A request went out and no answer says whether it took effect."""


def retry_header(error: Exception) -> dict[str, str]:
    """For an HTTP answer, if the error says when to ask again."""
    wait = error.retry_after if isinstance(error, Unavailable) else None
    return {"Retry-After": str(math.ceil(wait))} if wait else {}
