"""The Audit service."""

from dataclasses import asdict

from deskhand.catalog.tenant import Tenant
from deskhand.rpc import Rpc, header, unary
from deskhand.runtime import Edge, Runtime
from deskhand.v1 import audit_pb2 as pb
from deskhand.v1 import audit_pb2_grpc
from deskhand_gateway.audit import reading
from deskhand_gateway.audit.verify import verify
from deskhand_gateway.tools.toolbox import Toolbox


def attach(runtime: Runtime, edge: Edge, toolbox: Toolbox) -> None:
    audit_pb2_grpc.add_AuditServicer_to_server(Audit(runtime, toolbox), edge.grpc)
    edge.grpc_services.append(pb.DESCRIPTOR.services_by_name["Audit"].full_name)


class Audit(audit_pb2_grpc.AuditServicer):
    def __init__(self, runtime: Runtime, toolbox: Toolbox) -> None:
        self._catalog, self._database, self._toolbox = runtime.catalog, runtime.database, toolbox

    @unary
    async def ListAuditEntries(
        self, request: pb.ListAuditEntriesRequest, rpc: Rpc
    ) -> pb.ListAuditEntriesResponse:
        page = await reading.page(self._database, tenant := await self._tenant(rpc), request)
        self._name_tools(tenant, *page.entries)
        return page

    @unary
    async def GetAuditEntry(self, request: pb.GetAuditEntryRequest, rpc: Rpc) -> pb.AuditEntry:
        tenant = await self._tenant(rpc)
        self._name_tools(
            tenant, entry := await reading.one(self._database, tenant, request.call_id, request.version)
        )
        return entry

    @unary
    async def VerifyAudit(self, request: pb.VerifyAuditRequest, rpc: Rpc) -> pb.VerifyAuditResponse:
        return pb.VerifyAuditResponse(**asdict(await verify(self._database, await self._tenant(rpc))))

    def _name_tools(self, tenant: Tenant, *entries: pb.AuditEntry) -> None:
        """A request has the name that the model wrote."""
        for entry in entries:
            if tool := self._toolbox.find(tenant, entry.tool):
                entry.tool = tool.name

    async def _tenant(self, rpc: Rpc) -> Tenant:
        token = await self._catalog.authenticate(header(rpc, "authorization"))
        token.require("admin")
        return await self._catalog.tenant(token.tenant)
