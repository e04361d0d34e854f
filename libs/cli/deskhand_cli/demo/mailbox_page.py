"""A page of the console that only the demo has: write to the agent, and read what it sends."""

import re
from dataclasses import dataclass
from pathlib import Path

from fastapi import APIRouter, Depends, Request, Response

from deskhand.db import Row
from deskhand.errors import Invalid, NotFound
from deskhand_cli.demo.correspondents import CORRESPONDENTS, EXAMPLES, MORNING
from deskhand_cli.demo.post import compose
from deskhand_cli.host import Hosted
from deskhand_console.web.app import add_pages, mounted_pages
from deskhand_console.web.rendering import done, page, template_at
from deskhand_console.web.visitors import Form, Visitor
from deskhand_sandbox.microsoft import Microsoft365
from deskhand_sandbox.microsoft.mail.message import Message

_PATH = "/sandbox"
_TEMPLATE = Path(__file__).with_name("mailbox.html")
_THREADS = 20
_FATES = """
SELECT mail.message_id, mail.reason, coalesce(run.joined_run, run.id) AS run_id, run.state,
    EXISTS (SELECT FROM gateway.calls WHERE run_id = run.id AND state LIKE 'WAITING%') AS held
FROM ingest.mails AS mail LEFT JOIN orchestrator.runs AS run USING (id)
WHERE mail.tenant = $1 AND mail.mailbox = $2 AND mail.message_id = ANY ($3)
"""


@dataclass(frozen=True)
class Thread:
    messages: list[Message]
    # What became of its last incoming mail, once Deskhand has noticed that.
    fate: Row | None


def add_mailbox_page(hosted: Hosted, m365: Microsoft365, tenant: str, address: str) -> None:
    async def tenants_admin(visitor: Visitor) -> None:
        visitor.caller.token.require("admin")
        if visitor.caller.tenant.name != tenant:
            raise NotFound("The sandbox's mailbox belongs to another tenant.")

    routes = APIRouter(dependencies=[Depends(tenants_admin)])
    mailbox = m365.organizations[address.partition("@")[2]].mailbox(address)

    async def shown(request: Request, typed: dict[str, str], problem: str = "") -> Response:
        threads = _newest_threads([*mailbox.messages("inbox"), *mailbox.messages("sentitems")])
        incoming = [next((it.id for it in reversed(thread) if it.was_delivered), "") for thread in threads]
        rows = await hosted.runtime.database.pool.fetch(_FATES, tenant, address, incoming)
        fates = {row["message_id"]: row for row in rows}
        return page(
            request,
            template_at(_TEMPLATE),
            422 if problem else 200,
            address=address,
            threads=[Thread(thread, fates.get(it)) for thread, it in zip(threads, incoming, strict=True)],
            correspondents=CORRESPONDENTS,
            examples=EXAMPLES,
            own_words=_own_words,
            typed=typed,
            problem=problem,
        )

    @routes.get(_PATH)
    async def show(request: Request) -> Response:
        return await shown(request, {})

    @routes.post(_PATH)
    async def write(request: Request, form: Form) -> Response:
        who, text = CORRESPONDENTS.get(form.get("who", "")), form.get("text", "").strip()
        try:
            if not (who and text):
                raise Invalid("Choose who writes, and give a message.")
            mime = compose(text, form.get("subject", "").strip(), who.sender, address)
        except Invalid as refusal:
            return await shown(request, form, str(refusal))
        m365.deliver(mime, address, who.auth)
        return done(request, _PATH, "Delivered. What the agent sends appears here.")

    @routes.post(f"{_PATH}/morning")
    async def play_morning(request: Request) -> Response:
        for sender, auth, subject, text in MORNING:
            m365.deliver(compose(text, subject, sender, address), address, auth)
        return done(
            request, _PATH, f"{len(MORNING)} mails are delivered. One asks for a refund: see the inbox."
        )

    add_pages(mounted_pages(hosted.http), routes)


def _own_words(message: Message) -> str:
    """Without the quote of the mail that it answers, which stands above it on the page."""
    return re.split(r'<hr[^<>]*>\s*<div id="divRplyFwdMsg"', message.body.html)[0]


def _newest_threads(messages: list[Message]) -> list[list[Message]]:
    threads: dict[str, list[Message]] = {}
    for message in sorted(messages, key=lambda it: it.entered_at_sequence):
        threads.setdefault(message.conversation_id, []).append(message)
    return list(threads.values())[: -_THREADS - 1 : -1]
