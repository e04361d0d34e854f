"""An office whose agents change modes, and a witness of everything that a call could change."""

import re
from contextlib import asynccontextmanager

from deskhand.catalog.config import Config
from deskhand.catalog.store import revised
from deskhand_sandbox.model import Call
from tests.outlook.workplace import Firm
from tests.support.office import REPLY
from tests.support.world import TENANT, until

REPLYING = Call(REPLY, {"body": "Thank you."})
# What shadow mode may write: the record of its own runs and calls, and what only they can use.
ITS_OWN = """
    orchestrator.runs orchestrator.turns orchestrator.briefs orchestrator.spend agenda.lines gateway.flows
    gateway.calls gateway.audit_entries gateway.session_labels gateway.usage gateway.files gateway.stand_ins
""".split()
# What the services keep up whatever any agent does.
_UPKEEP = (
    r"(ingest|scheduler|public|graph|bus)\..*|catalog\.tenants|gateway\.audit_(unsealed|blocks)|.*_marks"
)
_TABLES = "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information)'"
# Without `due_at`, which the sweeper clears on work that ended earlier.
_DIGEST = """
SELECT '{0}', md5(string_agg(row::text, '' ORDER BY row))
FROM (SELECT to_jsonb(it) - 'due_at' AS row FROM {0} AS it) AS rows
"""
# Requests that are POSTs and change nothing in a mailbox.
_ASKS = re.compile(r"/(token|getMailTips|getSchedule|search/query|checkMemberGroups|subscriptions(/.*)?)$")


class Stage(Firm):
    def __init__(self, office):
        super().__init__(office)
        names = ("twilio", "linkedin", "ses", "zendesk", "servicenow", "hubspot")
        self.vendors = [getattr(office, name) for name in names]

    async def save(self):
        """Without asking Microsoft about the grants again."""
        store = self.world.runtime.catalog.store
        await store.save(revised(await store.load(TENANT), Config.model_validate(self.config)))
        await self.world.refresh()

    async def switch(self, mode, agent="support"):
        self.config["agents"][agent]["mode"] = mode
        await self.save()

    def forget_requests(self):
        for server in (self.m365, self.back, *self.vendors):
            server.requests.clear()

    def writes(self):
        """Every request since then that is not a read, as the other side saw it."""
        seen = [(it.method, it.path) for it in self.m365.requests if not _ASKS.search(it.path)]
        seen += [(it.method, it.target) for vendor in self.vendors for it in vendor.requests]
        seen += [("POST", it["url"]) for it in self.back.requests if it["body"] is not None]
        return [it for it in seen if it[0] != "GET"]

    async def tables(self, but=()):
        names = [
            it for (it,) in await self.pool.fetch(_TABLES) if it not in but and not re.fullmatch(_UPKEEP, it)
        ]
        return dict(await self.pool.fetch(" UNION ALL ".join(map(_DIGEST.format, sorted(names)))))

    @asynccontextmanager
    async def changing_nothing(self, but=ITS_OWN):
        before = await self.tables(but)
        self.forget_requests()
        yield
        assert not self.writes(), self.writes()
        after = await self.tables(but)
        changed = [name for name in after if after[name] != before[name]]
        assert not changed, changed

    async def indexed(self):
        busy = "SELECT EXISTS (SELECT FROM knowledge.documents WHERE due_at IS NOT NULL)"

        async def done():
            return not await self.pool.fetchval(busy)

        await until(done)

    def drafts(self, subject):
        return [it for it in self.box.all_messages() if it.is_draft and subject in it.subject]
