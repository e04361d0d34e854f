"""One scenario's own tenant, organization and stand-ins, which no other scenario can see."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import orjson

from deskhand.bus.topics import MAILBOX_TIMER
from deskhand.calls import model_name
from deskhand.catalog.config import Config
from deskhand.catalog.store import revised
from deskhand.catalog.tenant import Tenant
from deskhand.catalog.tokens import Token
from deskhand.runtime import Runtime
from deskhand.v1.events_pb2 import TimerFired
from deskhand.v1.gateway_pb2 import ListToolsRequest
from deskhand.v1.gateway_pb2_grpc import GatewayStub
from deskhand.v1.knowledge_pb2 import Document, PutDocumentsRequest
from deskhand.v1.knowledge_pb2_grpc import KnowledgeStub
from deskhand_cli.rehearsal import company, systems
from deskhand_cli.rehearsal.canned import Canned
from deskhand_cli.rehearsal.cases import Case
from deskhand_cli.rehearsal.deciding import credentials
from deskhand_cli.rehearsal.judge import check_names
from deskhand_cli.rehearsal.record import Record, read_record
from deskhand_cli.rehearsal.redirect import StandIns, redirected
from deskhand_cli.rehearsal.settling import until_settled, until_watched
from deskhand_cli.rehearsal.stage import Stage
from deskhand_gateway.setup import apply
from deskhand_sandbox.microsoft.directory import Organization


@dataclass(frozen=True)
class Scene:
    runtime: Runtime
    tenant: Tenant
    org: Organization
    canned: Canned
    # By the names that models see.
    tools: dict[str, str]
    # The mail that was there before.
    backlog: frozenset[str]

    async def settle(self) -> None:
        def arrived() -> list[str]:
            return [it for it in _received(self.org, self.tenant) if it not in self.backlog]

        await until_settled(self.runtime, self.tenant.name, arrived)

    async def record(self) -> Record:
        return await read_record(self.runtime.database, self.tenant.name, self.tools, self.org.cloud.sent)


@asynccontextmanager
async def open_scene(stage: Stage, case: Case) -> AsyncIterator[Scene]:
    runtime, name = stage.runtime, next(stage.tenants)
    async with AsyncExitStack() as stack:
        org = company.found(stage.m365, case)
        stack.callback(stage.m365.retire_organization, org)
        stage.m365.sent.clear()
        groups = company.staff(org, case)
        company.furnish(org, case)
        stand_ins = StandIns(
            runtime.settings.graph_url,
            company.register(org, case),
            groups,
            await stack.enter_async_context(Canned(case.world.answers).serve()),
            await systems.open_books(stack, case),
            await systems.open_databases(stack, runtime, stage.folder, name, case),
        )
        stack.push_async_callback(_close_down, runtime, name)
        tenant = await apply(runtime, redirected(case.config, name, case.world, stand_ins))
        for address in tenant.watches:  # The scheduler would too, at its next look.
            runtime.bus.publish(MAILBOX_TIMER, TimerFired(tenant=name, subject=address))
        await systems.sign_in(runtime, tenant, case)
        parameters = await _parameters(stage, name)
        check_names(case.scenario, parameters, list(case.config.agents))
        await _teach(stage, name, case)
        await until_watched(runtime.database, name, len(tenant.watches))
        tools = {model_name(it): it for it in parameters}
        yield Scene(runtime, tenant, org, stand_ins.canned, tools, frozenset(_received(org, tenant)))


def _received(org: Organization, tenant: Tenant) -> list[str]:
    """Wherever an agent has filed it since."""
    boxes = map(org.mailbox, tenant.watches)
    return [message.id for box in boxes for message in box.all_messages() if message.was_delivered]


async def _parameters(stage: Stage, tenant: str) -> dict[str, Any]:
    metadata = await credentials(stage.runtime, Token(tenant=tenant, name="scenario", scopes=("admin",)))
    listed = await GatewayStub(stage.channel).ListTools(ListToolsRequest(), metadata=metadata)
    return {tool.name: orjson.loads(tool.parameters_json) for tool in listed.tools}


async def _teach(stage: Stage, tenant: str, case: Case) -> None:
    for source, articles in case.documents.items():
        for number, it in enumerate(articles, 1):
            document = Document(id=str(number), title=it.title, text=it.text, audience=it.audience)
            request = PutDocumentsRequest(tenant=tenant, source=source, documents=[document])
            await KnowledgeStub(stage.channel).PutDocuments(
                request, metadata=stage.runtime.credential.metadata()
            )


async def _close_down(runtime: Runtime, name: str) -> None:
    """Without agents, whatever is left of its work neither asks the model nor calls a tool."""
    if tenant := await runtime.catalog.store.load(name):
        await runtime.catalog.store.save(revised(tenant, Config(tenant=name)))
        await runtime.catalog.refresh()
