"""Every check, each after those that it depends on."""

import asyncio
from contextlib import AsyncExitStack

from aiohttp import ClientSession

from deskhand.bus.memory import MemoryBus
from deskhand.catalog.tenant import Tenant
from deskhand.db import OUTAGES, Database, open_database
from deskhand.db.migrate import require_migrated
from deskhand.errors import Conflict, DeskhandError
from deskhand.runtime import Runtime
from deskhand.settings import Settings, required
from deskhand_cli.doctor import applications, mailboxes, servers
from deskhand_cli.doctor.findings import Check, Finding

_MAILBOXES_AT_ONCE = 16
_TENANTS = Check("tenants")
_NO_MODEL_NEEDED = Check("model").skipped("Every agent is classic, so none is needed.")
_REACH_DATABASE = (
    "Set DESKHAND_DATABASE_URL to a PostgreSQL that this machine can reach, with no pooler between."
)


async def examine(settings: Settings, *, embedded: bool) -> list[Finding]:
    async with ClientSession() as http:
        stored, *others = await asyncio.gather(
            _from_the_database_on(settings, http),
            servers.kafka(settings, embedded=embedded),
            servers.qdrant(settings, http),
            servers.model(settings, http),
            servers.webhook(settings, http),
        )
    if _NO_MODEL_NEEDED in stored:
        others = [it for it in others if it.check != _NO_MODEL_NEEDED.check]
    return [stored[0], *others, *stored[1:]]


async def _from_the_database_on(settings: Settings, http: ClientSession) -> list[Finding]:
    check, cloud = Check("database"), applications.cloud(settings)
    unread = [cloud, _TENANTS.skipped("They are in the database.")]
    async with AsyncExitStack() as stack:
        try:
            url = required(settings.database_url, "database_url")
            database = await stack.enter_async_context(open_database(url))
            await require_migrated(database)
            version = await database.pool.fetchval("SHOW server_version")
        except Conflict as mismatch:
            fix = "Run `deskhand migrate`, from the version that the services run."
            return [check.failed(str(mismatch), fix), *unread]
        except (DeskhandError, *OUTAGES) as error:
            return [check.failed(str(error), _REACH_DATABASE), *unread]
        healthy = check.ok(f"PostgreSQL {version}, with every migration.")
        if cloud.status == "failed":
            return [healthy, cloud, _TENANTS.skipped("Microsoft's addresses do not fit together.")]
        return [healthy, cloud, *await _of_tenants(settings, database, http)]


async def _of_tenants(settings: Settings, database: Database, http: ClientSession) -> list[Finding]:
    try:
        runtime = Runtime(settings, database, MemoryBus(), http)
        tenants = await runtime.catalog.tenants()
    except DeskhandError as error:
        return [_TENANTS.failed(str(error), "Set DESKHAND_SECRET_KEYS to the keys that the services have.")]
    if not tenants:
        return [_TENANTS.warning("There is no tenant.", "Add one with `deskhand apply FILE`.")]
    findings = [_TENANTS.ok(f"The keys open the secrets of {', '.join(sorted(tenants))}.")]
    fix = "Give this version of Deskhand the keys that sealed it, or restore its row from a backup."
    findings += [_TENANTS.failed(why, fix) for why in runtime.catalog.unloadable.values()]
    agents = [agent for tenant in tenants.values() for agent in tenant.config.agents.values()]
    if agents and not settings.model and all(agent.classic for agent in agents):
        findings.append(_NO_MODEL_NEEDED)
    try:
        for name in sorted(tenants):
            findings += await _of_microsoft(runtime, tenants[name])
    finally:
        await runtime.graph.close()
    return findings


async def _of_microsoft(runtime: Runtime, tenant: Tenant) -> list[Finding]:
    registrations = tenant.config.microsoft.applications if tenant.config.microsoft else {}
    examined = await asyncio.gather(
        *(applications.examine_application(runtime, tenant, *it) for it in registrations.items())
    )
    findings = [finding for found in examined for finding in found]
    usable = [name for name, found in zip(registrations, examined, strict=True) if found[-1].status == "ok"]
    turns = asyncio.Semaphore(_MAILBOXES_AT_ONCE)

    async def access(address: str) -> Finding:
        async with turns:
            return await mailboxes.access(runtime, tenant, address)

    if "mail" in usable:
        findings += await asyncio.gather(*map(access, sorted(tenant.watches)))
    elif "mail" in registrations:
        findings.append(Check("mailbox", tenant.name).skipped("The mail application cannot be used."))
    elif tenant.watches:
        fix = "Set microsoft.applications.mail, and apply again."
        findings.append(Check("mailbox", tenant.name).failed("No application opens its mailboxes.", fix))
    readers = [application for application in usable if application in mailboxes.READ_MAIL]
    return [*findings, *await asyncio.gather(*(mailboxes.reach(runtime, tenant, it) for it in readers))]
