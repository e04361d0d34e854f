"""Who is calling, and the scopes that routes ask for."""

from dataclasses import dataclass, field
from typing import Annotated, Any, cast

from fastapi import Depends, Request

from deskhand import rpc
from deskhand.catalog.tenant import Tenant
from deskhand.catalog.tokens import Scope, Token
from deskhand.graph.directory import Directory


@dataclass(frozen=True)
class Caller:
    token: Token
    tenant: Tenant
    authorization: str = field(repr=False)

    def metadata(self) -> tuple[tuple[str, str], ...]:
        return rpc.metadata(self.authorization)

    async def reader_keys(self, directory: Directory) -> frozenset[str]:
        """The audience entries that cover the token's subject."""
        subject = self.token.subject
        return (await directory.lookup(self.tenant, subject)).keys if subject else frozenset()

    async def limits(self, directory: Directory) -> frozenset[str] | None:
        """Those keys, or None for one who may read everything."""
        return None if self.token.admin else await self.reader_keys(directory)


def _holding(*any_of: Scope) -> Any:
    async def caller(request: Request) -> Caller:
        admitted = cast(Caller, request.state.caller)
        if any_of:
            admitted.token.require(*any_of)
        return admitted

    return Depends(caller)


# For routes that pass the token on to the gateway, which decides.
Forwarded = Annotated[Caller, _holding()]
Reader = Annotated[Caller, _holding("read")]
ReaderOrApprover = Annotated[Caller, _holding("read", "approve")]
Admin = Annotated[Caller, _holding("admin")]
