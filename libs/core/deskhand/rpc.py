"""gRPC between services and for callers: TLS, service credentials, and errors as statuses."""

import functools
import hmac
import logging
import math
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeAlias, TypeVar

import grpc
from grpc import StatusCode
from opentelemetry.trace import SpanKind

from deskhand import errors
from deskhand.db import OUTAGES
from deskhand.keyring import Keyring
from deskhand.settings import Settings
from deskhand.telemetry import span, traceparent

log = logging.getLogger(__name__)

Rpc: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"
_Self = TypeVar("_Self")
_Request = TypeVar("_Request")
_Response = TypeVar("_Response")

LARGEST_MESSAGE = 32 * 1024 * 1024
# In bytes. Percent-encoding can triple it, and clients refuse trailers past 8 KB.
_LONGEST_DETAIL = 2000
_SIZES = [("grpc.max_receive_message_length", LARGEST_MESSAGE)]
# A frozen replica keeps its connections open. Unanswered pings take it out of the rotation.
_PING = [
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.keepalive_timeout_ms", 5000),
    ("grpc.http2.ping_timeout_ms", 5000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
]
_WELCOME_PINGS = [
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 1000),
]
# A client looks up a service's replicas only when a connection ends. Calls under way are finished first.
_TURNOVER = [("grpc.max_connection_age_ms", 30_000)]
_STATUSES: dict[type[errors.DeskhandError], StatusCode] = {
    errors.Invalid: StatusCode.INVALID_ARGUMENT,
    errors.NotFound: StatusCode.NOT_FOUND,
    errors.Conflict: StatusCode.FAILED_PRECONDITION,
    errors.Unauthenticated: StatusCode.UNAUTHENTICATED,
    errors.Forbidden: StatusCode.PERMISSION_DENIED,
    errors.Throttled: StatusCode.RESOURCE_EXHAUSTED,
    errors.Unavailable: StatusCode.UNAVAILABLE,
}
_ERRORS = {status: error for error, status in _STATUSES.items()} | {
    StatusCode.RESOURCE_EXHAUSTED: errors.Invalid
}


def open_server(settings: Settings) -> tuple[grpc.aio.Server, int]:
    """A server that is bound but not started, and its port."""
    server = grpc.aio.server(options=[*_SIZES, *_WELCOME_PINGS, *_TURNOVER, ("grpc.so_reuseport", 0)])
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    address = f"{host}:{settings.grpc_port}"
    key, certificate, authority = _tls_files(settings)
    if settings.tls_require_client_cert and not (certificate and authority):
        raise errors.Invalid("Client certificates need DESKHAND_TLS_CERT_FILE and DESKHAND_TLS_CA_FILE.")
    try:
        if key and certificate:
            mutual = settings.tls_require_client_cert
            credentials = grpc.ssl_server_credentials([(key, certificate)], authority, mutual)
            return server, server.add_secure_port(address, credentials)
        return server, server.add_insecure_port(address)
    except RuntimeError:
        raise errors.Conflict(f"Cannot serve gRPC on {address}. Is the port in use?") from None


def open_channel(settings: Settings, address: str) -> grpc.aio.Channel:
    options = [
        *_SIZES,
        *_PING,
        ("grpc.lb_policy_name", "round_robin"),
        # By default it is 30 s, in which a rollout can replace every replica that it knows of.
        ("grpc.dns_min_time_between_resolutions_ms", 1000),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.enable_http_proxy", 0),
    ]
    key, certificate, authority = _tls_files(settings)
    if certificate or authority:
        return grpc.aio.secure_channel(
            address, grpc.ssl_channel_credentials(authority, key, certificate), options
        )
    return grpc.aio.insecure_channel(address, options)


def _tls_files(settings: Settings) -> list[bytes | None]:
    key, certificate = settings.tls_key_file, settings.tls_cert_file
    if bool(key) != bool(certificate):
        raise errors.Invalid("Set both DESKHAND_TLS_CERT_FILE and DESKHAND_TLS_KEY_FILE, or neither.")
    try:
        contents = [file.read_bytes() if file else None for file in (key, certificate, settings.tls_ca_file)]
        if certificate:
            # gRPC would report a bad pair only as a failure to bind.
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except ssl.SSLError:
        raise errors.Invalid(
            "DESKHAND_TLS_KEY_FILE must be the unencrypted PEM key of DESKHAND_TLS_CERT_FILE."
        ) from None
    except OSError as error:
        raise errors.Invalid(f"Cannot read {error.filename}: {error.strerror}.") from None
    return contents


def header(rpc: Rpc, name: str) -> str:
    return next((str(value) for key, value in rpc.invocation_metadata() or () if key == name), "")


def metadata(authorization: str) -> tuple[tuple[str, str], ...]:
    return (("authorization", authorization), ("traceparent", traceparent()))


class ServiceCredential:
    """Services prove themselves to each other with a secret derived from the installation's keys."""

    def __init__(self, keyring: Keyring) -> None:
        self._accepted = [f"Bearer service.{key.hex()}" for key in keyring.derive("service")]

    def metadata(self) -> tuple[tuple[str, str], ...]:
        return metadata(self._accepted[0])

    def verify(self, rpc: Rpc) -> None:
        given = header(rpc, "authorization").encode()
        if not any(hmac.compare_digest(given, accepted.encode()) for accepted in self._accepted):
            raise errors.Unauthenticated("Only Deskhand's own services may call this.")


@asynccontextmanager
async def answering(rpc: Rpc) -> AsyncIterator[None]:
    """Ends the RPC with the status that fits an error."""
    try:
        yield
    except grpc.aio.AbortError:
        raise
    except errors.DeskhandError as error:
        status = next(
            (code for kind, code in _STATUSES.items() if isinstance(error, kind)), StatusCode.UNKNOWN
        )
        if isinstance(error, errors.Throttled):
            rpc.set_trailing_metadata((("grpc-retry-pushback-ms", str(math.ceil(error.retry_after * 1000))),))
        await rpc.abort(status, str(error).encode(errors="replace")[:_LONGEST_DETAIL].decode(errors="ignore"))
    except OUTAGES:
        await rpc.abort(StatusCode.UNAVAILABLE, "The database is not reachable.")
    except Exception:
        log.exception("An RPC failed")
        await rpc.abort(StatusCode.INTERNAL, "The request failed. The service's log has the cause.")


def unary(
    method: Callable[[_Self, _Request, Rpc], Awaitable[_Response]],
) -> Callable[[_Self, _Request, Rpc], Coroutine[Any, Any, _Response]]:
    """Wraps a servicer's method: it continues the caller's trace, and may raise domain errors."""
    attributes = {"rpc.system": "grpc", "rpc.method": method.__name__}

    @functools.wraps(method)
    async def answer(self: _Self, request: _Request, rpc: Rpc) -> _Response:
        async with answering(rpc):
            with span(method.__name__, attributes, SpanKind.SERVER, header(rpc, "traceparent")):
                return await method(self, request, rpc)

    return answer


@contextmanager
def remote_errors(service: str) -> Iterator[None]:
    """Raises another service's status as the domain error that it stands for."""
    try:
        yield
    except grpc.aio.AioRpcError as error:
        kind = _ERRORS.get(error.code(), errors.Unavailable)
        if kind is errors.Unavailable:
            raise kind(f"The {service} service is unavailable: {error.details()}") from None
        raise kind(error.details() or error.code().name) from None
