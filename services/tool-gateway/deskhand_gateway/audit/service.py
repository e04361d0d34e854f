"""The Audit service."""

from dataclasses import asdict

from deskhand.catalog.tenant import Tenant
from deskhand.rpc import Rpc, header, unary
from deskhand.runtime import Edge, Runtime
from deskhand.v1 import audit_pb2 as pb
from deskhand.v1 import audit_pb2_grpc
from deskhand_gateway.audit import reading
from deskhand_gateway.audit.verify import verify


def attach(runtime: Runtime, edge: Edge) -> None:
    audit_pb2_grpc.add_AuditServicer_to_server(Audit(runtime), edge.grpc)
    edge.grpc_services.append(pb.DESCRIPTOR.services_by_name["Audit"].full_name)


class Audit(audit_pb2_grpc.AuditServicer):
    def __init__(self, runtime: Runtime) -> None:
        self._catalog, self._database = runtime.catalog, runtime.database

    @unary
    async def ListAuditEntries(
        self, request: pb.ListAuditEntriesRequest, rpc: Rpc
    ) -> pb.ListAuditEntriesResponse:
        return await reading.page(self._database, await self._tenant(rpc), request)

    @unary
    async def GetAuditEntry(self, request: pb.GetAuditEntryRequest, rpc: Rpc) -> pb.AuditEntry:
        return await reading.one(self._database, await self._tenant(rpc), request.call_id, request.version)

    @unary
    async def VerifyAudit(self, request: pb.VerifyAuditRequest, rpc: Rpc) -> pb.VerifyAuditResponse:
        return pb.VerifyAuditResponse(**asdict(await verify(self._database, await self._tenant(rpc))))

    async def _tenant(self, rpc: Rpc) -> Tenant:
        token = await self._catalog.authenticate(header(rpc, "authorization"))
        token.require("admin")
        return await self._catalog.tenant(token.tenant)
