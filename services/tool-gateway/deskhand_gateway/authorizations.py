"""Notices when a consent is given or withdrawn in Entra."""

from deskhand.graph.consent import follow_grants
from deskhand.runtime import Runtime
from deskhand.v1.events_pb2 import TimerFired


async def recheck(runtime: Runtime, event: TimerFired) -> None:
    if tenant := (await runtime.catalog.tenants()).get(event.tenant):
        await follow_grants(runtime.graph, runtime.catalog.store, tenant)
