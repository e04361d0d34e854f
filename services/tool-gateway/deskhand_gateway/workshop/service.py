"""The Workshop service."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from deskhand.catalog.concealing import server_only
from deskhand.catalog.config.connections import Connection
from deskhand.catalog.config.fields import Effect
from deskhand.catalog.tenant import Tenant
from deskhand.catalog.tokens import Token
from deskhand.errors import Forbidden
from deskhand.flow.audience import fold
from deskhand.ids import new_id
from deskhand.rpc import Rpc, header, unary
from deskhand.runtime import Edge
from deskhand.tasks import every
from deskhand.v1 import configuration_pb2, configuration_pb2_grpc, workshop_pb2_grpc
from deskhand.v1 import workshop_pb2 as pb
from deskhand.v1.gateway_pb2 import InvokeRequest, ToolCall
from deskhand_gateway.calls.direct import DirectCalls
from deskhand_gateway.calls.store import CallStore
from deskhand_gateway.calls.worker import Worker
from deskhand_gateway.connections import sign_in
from deskhand_gateway.policy.access import TESTER
from deskhand_gateway.rpc.messages import call_message
from deskhand_gateway.tools.remote.sessions import end_idle
from deskhand_gateway.tools.toolbox import Toolbox
from deskhand_gateway.workshop import finding, imports
from deskhand_gateway.workshop.configuration import Configuration
from deskhand_gateway.workshop.review import review

_TEST_SECONDS = 60
_TIDY_SECONDS = 300
_GRANTS = """
SELECT connection, subject, identity, connected_by, connected_at FROM catalog.grants
WHERE tenant = $1 AND NOT lapsed ORDER BY subject
"""


def attach(edge: Edge, toolbox: Toolbox, store: CallStore, worker: Worker) -> Coroutine[Any, Any, None]:
    """Returns its background job."""
    workshop_pb2_grpc.add_WorkshopServicer_to_server(Workshop(toolbox, store, worker), edge.grpc)
    edge.grpc_services.append(pb.DESCRIPTOR.services_by_name["Workshop"].full_name)
    configuration_pb2_grpc.add_ConfigurationServicer_to_server(Configuration(toolbox), edge.grpc)
    edge.grpc_services.append(configuration_pb2.DESCRIPTOR.services_by_name["Configuration"].full_name)
    return every(_TIDY_SECONDS, lambda: end_idle(toolbox.kit.hub))


class Workshop(workshop_pb2_grpc.WorkshopServicer):
    def __init__(self, toolbox: Toolbox, store: CallStore, worker: Worker) -> None:
        self._toolbox, self._store, self._worker = toolbox, store, worker
        self._hub, self._runtime = toolbox.kit.hub, toolbox.kit.runtime
        self._direct = DirectCalls(self._runtime, store, worker)

    @unary
    async def ImportOpenApi(self, request: pb.ImportOpenApiRequest, rpc: Rpc) -> pb.ImportOpenApiResponse:
        token, tenant = await self._caller(rpc)
        made = await imports.import_openapi(self._runtime, tenant, request, token.author)
        answer = pb.ImportOpenApiResponse()
        for name, tool in made.tools.items():
            answer.tools.add(name=name, operation=made.operations[name], description=tool.description)
        for operation, reason in made.skipped:
            answer.skipped.add(operation=operation, reason=reason)
        return answer

    @unary
    async def RemoveImport(self, request: pb.RemoveImportRequest, rpc: Rpc) -> pb.RemoveImportResponse:
        token, tenant = await self._caller(rpc)
        await imports.remove_import(self._runtime, tenant.name, request.name, token.author)
        return pb.RemoveImportResponse()

    @unary
    async def ReviewServer(self, request: pb.ReviewServerRequest, rpc: Rpc) -> pb.ReviewServerResponse:
        token, tenant = await self._caller(rpc)
        return await review(self._hub, tenant, request.server, request.accept.strip(), token.author)

    @unary
    async def TestTool(self, request: pb.TestToolRequest, rpc: Rpc) -> ToolCall:
        token, tenant = await self._caller(rpc)
        tool = finding.named(self._toolbox, tenant, request.tool)
        key = f"test {request.idempotency_key or new_id()}"
        asked = InvokeRequest(
            tool=tool.name,
            arguments_json=request.arguments_json,
            idempotency_key=key,
            session=key,
            dry_run=tool.effect is not Effect.READ and not request.for_real,
        )
        tester = token.model_copy(update={"scopes": ("invoke",), "agents": (TESTER,), "mailbox": None})
        # The operator may hang up, and that must not cut a write off halfway.
        call = await asyncio.shield(self._direct.start(tester, asked))
        with suppress(TimeoutError):
            await asyncio.wait_for(self._direct.settled(call), _TEST_SECONDS)
        case = await self._worker.case(await self._store.get(tenant.name, call.id))
        return call_message(case, with_content=True)

    @unary
    async def ListConnections(
        self, request: pb.ListConnectionsRequest, rpc: Rpc
    ) -> pb.ListConnectionsResponse:
        token, tenant = await self._caller(rpc, admin=False)
        if "invoke" in token.scopes:
            raise Forbidden(f"Token {token.name} may only invoke tools.")
        personal = [name for name, it in tenant.config.tools.items() if it.credentials == "user"]
        for_users = {tool.connection for name in personal if (tool := self._toolbox.find(tenant, name))}
        grants, answer = (
            await self._runtime.database.pool.fetch(_GRANTS, tenant.name),
            pb.ListConnectionsResponse(),
        )
        for name, connection in tenant.config.connections.items():
            if not (token.admin or "read" in token.scopes or name in for_users):
                continue
            shown = answer.connections.add(
                name=name,
                url=connection.url if token.admin else server_only(connection.url),
                kind=_kind(connection),
                connected=tenant.is_connected(name),
                for_users=name in for_users,
            )
            for grant in (it for it in grants if (it[0], it["identity"]) == (name, connection.identity)):
                if not grant["subject"]:
                    shown.connected_by = grant["connected_by"]
                    shown.connected_at.FromDatetime(grant["connected_at"])
                elif token.admin or grant["subject"] == token.subject:
                    shown.users.append(grant["subject"])
        return answer

    @unary
    async def BeginSignIn(self, request: pb.BeginSignInRequest, rpc: Rpc) -> pb.BeginSignInResponse:
        token, tenant = await self._caller(rpc, admin=False)
        url = await sign_in.begin(
            self._hub, tenant, token, request.connection, mine=request.mine, redirect_uri=request.redirect_uri
        )
        return pb.BeginSignInResponse(authorize_url=url)

    @unary
    async def FinishSignIn(self, request: pb.FinishSignInRequest, rpc: Rpc) -> pb.FinishSignInResponse:
        self._runtime.credential.verify(rpc)
        name = await sign_in.finish(self._hub, dict(request.query), (request.tenant, request.visitor))
        return pb.FinishSignInResponse(connection=name)

    @unary
    async def Disconnect(self, request: pb.DisconnectRequest, rpc: Rpc) -> pb.DisconnectResponse:
        token, _ = await self._caller(rpc, admin=False)
        await sign_in.disconnect(self._hub, token, request.connection, fold(request.user.strip()))
        return pb.DisconnectResponse()

    async def _caller(self, rpc: Rpc, *, admin: bool = True) -> tuple[Token, Tenant]:
        catalog = self._runtime.catalog
        token = await catalog.authenticate(header(rpc, "authorization"))
        if admin:
            token.require("admin")
        await catalog.refresh()  # An operator expects what they have just applied.
        return token, await catalog.tenant(token.tenant)


def _kind(connection: Connection) -> str:
    if connection.oauth:
        return "authorization_code" if connection.needs_person else "client_credentials"
    return "api_key" if connection.api_key else "basic" if connection.basic else "none"
