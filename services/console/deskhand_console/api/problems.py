"""Errors as RFC 9457 problem details."""

import logging
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from deskhand import errors
from deskhand.db import OUTAGES
from deskhand.values import describe_errors

log = logging.getLogger("deskhand.console")

MEDIA_TYPE = "application/problem+json"
_STATUSES: dict[type[Exception], int] = {
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Invalid: 422,
    errors.Throttled: 429,
}
_MOST_FAULTS = 10
_LONGEST_DETAIL = 2000


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def explain(error: Exception) -> tuple[int, str]:
    """The status, and words that are fit for the caller."""
    if isinstance(error, errors.DeskhandError):
        return next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 503), str(error)
    if isinstance(error, RequestValidationError):
        return 422, describe_errors(error.errors()[:_MOST_FAULTS])
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, OUTAGES):
        return 503, "The database is not reachable."
    log.error("A request failed", exc_info=error)
    return 500, "The request failed. The console's log has the cause."


async def answer_problem(request: Request, error: Exception) -> Response:
    status, detail = explain(error)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    headers |= errors.retry_header(error)
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail[:_LONGEST_DETAIL])
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)
