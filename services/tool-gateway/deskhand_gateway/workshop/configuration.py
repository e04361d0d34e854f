"""The Configuration service."""

from pydantic_core import from_json

from deskhand.catalog.config.own_tools import as_stored
from deskhand.catalog.objects import key_of
from deskhand.catalog.requesters import requester_of
from deskhand.errors import Invalid
from deskhand.rpc import Rpc, header, unary
from deskhand.v1 import configuration_pb2 as pb
from deskhand.v1.configuration_pb2_grpc import ConfigurationServicer
from deskhand_gateway.tools.tool import Json
from deskhand_gateway.tools.toolbox import Toolbox
from deskhand_gateway.workshop import editing, finding


class Configuration(ConfigurationServicer):
    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox, self._runtime = toolbox, toolbox.kit.runtime

    @unary
    async def EditObject(self, request: pb.EditObjectRequest, rpc: Rpc) -> pb.EditObjectResponse:
        token = await self._runtime.catalog.authenticate(header(rpc, "authorization"))
        token.require("admin")
        key, value = key_of(request.kind, request.name), _value(request.value_json)
        edit = editing.Edit(key, value, request.revision.strip(), request.take_over, token.author)
        await editing.make(self._runtime, token.tenant, edit)
        return pb.EditObjectResponse()

    @unary
    async def FindTools(self, request: pb.FindToolsRequest, rpc: Rpc) -> pb.FindToolsResponse:
        catalog = self._runtime.catalog
        token = await catalog.authenticate(header(rpc, "authorization"))
        token.require("read")
        await catalog.refresh()  # An operator expects what they have just saved.
        tenant, permissions = await catalog.tenant(token.tenant), None
        if not token.admin:
            permissions = tenant.permissions(
                (await requester_of(self._runtime.directory, tenant, token)).keys
            )
        return finding.find(self._toolbox, tenant, request, permissions)


def _value(text: str) -> Json | None:
    try:
        value = as_stored(from_json(text, allow_inf_nan=False)) if text else None
    except ValueError as error:
        raise Invalid(f"value: {error}") from None
    if text and not isinstance(value, dict):
        raise Invalid("value: give a JSON object.")
    return value
