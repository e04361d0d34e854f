from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from deskhand.console import ROOT
from deskhand.graph.consent import CALLBACK_PATH
from deskhand.runtime import Edge, Runtime
from deskhand.tasks import background
from deskhand_console.agents import input_pages, trying
from deskhand_console.agents import pages as agent_pages
from deskhand_console.api.app import build_api
from deskhand_console.api.gate import PREFIX
from deskhand_console.audit import pages as audit_pages
from deskhand_console.audit import routes as audit
from deskhand_console.audit.log import AuditLog
from deskhand_console.authorizations import pages as authorization_pages
from deskhand_console.authorizations import routes as authorizations
from deskhand_console.authorizations.callback import Callback
from deskhand_console.configuration import pages as configuration_pages
from deskhand_console.configuration import routes as configuration
from deskhand_console.configuration.objects import Objects
from deskhand_console.connections import pages as connection_pages
from deskhand_console.connections import routes as connection_routes
from deskhand_console.connections.gateway import Connections
from deskhand_console.inbox import pages as inbox_pages
from deskhand_console.inbox import routes as inbox
from deskhand_console.inbox.people import People
from deskhand_console.invocations import routes as invocations
from deskhand_console.knowledge import entry_pages, mining_pages
from deskhand_console.knowledge import pages as knowledge_pages
from deskhand_console.knowledge import routes as knowledge
from deskhand_console.knowledge.entries import Entries
from deskhand_console.knowledge.library import Library
from deskhand_console.knowledge.mining import Mining
from deskhand_console.mail import pages as mail_pages
from deskhand_console.mail import routes as mail
from deskhand_console.mailboxes import pages as mailbox_pages
from deskhand_console.mailboxes import routes as mailboxes
from deskhand_console.overview import pages as overview_pages
from deskhand_console.overview import routes as overview
from deskhand_console.overview.totals import Totals
from deskhand_console.privacy import routes as privacy
from deskhand_console.reminders import pages as reminder_pages
from deskhand_console.reminders import routes as reminders
from deskhand_console.runs import control, halts
from deskhand_console.runs import pages as run_pages
from deskhand_console.runs import routes as runs
from deskhand_console.runs.history import History
from deskhand_console.runs.ledger import keep_ledger
from deskhand_console.sign_in import pages as sign_in_pages
from deskhand_console.sign_in import routes as sign_in
from deskhand_console.sign_in.sessions import Sessions
from deskhand_console.tickets import pages as ticket_pages
from deskhand_console.tickets import routes as tickets
from deskhand_console.tickets.queue import Queue
from deskhand_console.tools import catalog
from deskhand_console.tools import pages as tool_pages
from deskhand_console.tools import routes as tools
from deskhand_console.tools.gateway import Gateway
from deskhand_console.web.app import build_pages
from deskhand_console.workshop import pages as workshop_pages
from deskhand_console.workshop import routes as workshop
from deskhand_console.workshop.gateway import Workshop


@asynccontextmanager
async def start(runtime: Runtime, edge: Edge) -> AsyncIterator[None]:
    async with (
        runtime.gateway_channel() as to_gateway,
        runtime.knowledge_channel() as to_knowledge,
        control.open_control(runtime.settings) as run_control,
        background(keep_ledger(runtime.database)),
    ):
        gateway = Gateway(to_gateway)
        people, sessions = People(to_gateway), Sessions(runtime)
        connections = Connections(runtime, to_gateway)
        history, totals = History(runtime, gateway), Totals(runtime)
        objects, tool_catalog = (
            Objects(runtime, to_gateway),
            catalog.ToolCatalog(runtime.database, to_gateway),
        )
        tool_workshop, switches = Workshop(to_gateway), halts.Halts(runtime)
        api = build_api(
            runtime.catalog,
            tools.router(gateway),
            invocations.router(gateway),
            workshop.router(tool_workshop),
            catalog.router(tool_catalog),
            configuration.router(objects),
            connection_routes.router(connections),
            runs.router(history),
            overview.router(totals),
            control.router(run_control),
            halts.router(switches),
            reminders.router(runtime),
            mail.router(runtime),
            mailboxes.router(runtime),
            audit.router(AuditLog(to_gateway)),
            tickets.router(Queue(runtime)),
            knowledge.router(runtime, to_knowledge),
            authorizations.router(runtime),
            privacy.router(runtime.database),
            inbox.router(people),
            sign_in.router(runtime.settings, sessions),
        )
        pages = build_pages(
            sessions,
            sign_in_pages.router(runtime, sessions),
            overview_pages.router(totals, history),
            inbox_pages.router(people, gateway),
            run_pages.router(history, run_control),
            mail_pages.router(runtime),
            connection_pages.router(connections, sessions),
            authorization_pages.router(runtime),
            mailbox_pages.router(runtime),
            configuration_pages.router(objects),
            workshop_pages.router(tool_workshop, objects),
            tool_pages.router(tool_catalog, objects, tool_workshop),
            agent_pages.router(objects, tool_catalog, switches),
            input_pages.router(objects, tool_catalog),
            trying.router(objects, run_control, history, tool_catalog, gateway),
            knowledge_pages.router(Library(runtime, to_knowledge)),
            entry_pages.router(Entries(runtime, to_knowledge)),
            mining_pages.router(Mining(runtime, to_knowledge)),
            reminder_pages.router(runtime),
            ticket_pages.router(Queue(runtime)),
            audit_pages.router(AuditLog(to_gateway)),
        )
        edge.http.mount(PREFIX, api)
        edge.http.mount(ROOT, pages)
        edge.http.add_route(CALLBACK_PATH, Callback(runtime).answer, ["GET"])
        yield
