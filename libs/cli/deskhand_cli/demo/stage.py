"""Starts the stand-ins and the services, and on the first start has a customer write in."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from logging.handlers import RotatingFileHandler
from typing import Any

from deskhand.catalog.applications import APPLICATIONS
from deskhand.catalog.config import Config
from deskhand.catalog.store import revised
from deskhand.catalog.tokens import Token
from deskhand.errors import Conflict
from deskhand.runtime import Runtime
from deskhand.telemetry import log_to
from deskhand_cli.client import open_api
from deskhand_cli.demo import company
from deskhand_cli.demo.mailbox_page import add_mailbox_page
from deskhand_cli.demo.narrator import Narrator
from deskhand_cli.demo.post import compose
from deskhand_cli.embedded import all_services, announced, command_line, own_database, ports
from deskhand_cli.folder import DEMO_TOKEN, DataFolder, write_json
from deskhand_cli.host import Hosted
from deskhand_cli.installation import Installation, kept_token
from deskhand_cli.output import say
from deskhand_cli.process import load_settings
from deskhand_gateway.setup import put_in_force
from deskhand_gateway.workshop.ownership import overruled
from deskhand_sandbox.microsoft import Mailbox, Microsoft365
from deskhand_sandbox.model import MODEL_NAME, ModelServer
from deskhand_sandbox.shop import Shop

_LOG_BYTES = 20 * 2**20
# A slow model does not keep the demo from being ready.
_FIRST_RUN_SECONDS = 30
_STAND_IN = """\
Model: a RULE-BASED STAND-IN, not a language model. It searches, and quotes what it finds.
       Set DESKHAND_MODEL to use a real one."""
# Nothing of the demo may reach servers that the environment names for real use.
_SELF_CONTAINED = dict.fromkeys(("qdrant_url", "public_url", "tls_cert_file", "tls_key_file", "tls_ca_file"))


@asynccontextmanager
async def up(folder: DataFolder, port: int | None, config: Config | None) -> AsyncIterator[None]:
    if folder.has_database and not folder.sandbox.exists():
        raise Conflict(f"{folder.path} holds a real installation. Name another folder with --data.")
    folder.sandbox.touch()  # Marks the folder as the demo's, even if this start is cut short.
    async with AsyncExitStack() as stack:
        settings = await stack.enter_async_context(own_database(folder))
        log_to(RotatingFileHandler(folder.log, maxBytes=_LOG_BYTES, backupCount=1))
        m365 = Microsoft365(folder.sandbox)
        sandbox_url = await stack.enter_async_context(m365.serve())
        settings |= {"graph_url": sandbox_url, "login_url": sandbox_url, "grpc_port": 0}
        settings |= _SELF_CONTAINED | ports(port) | await _model(stack)
        hosted = await stack.enter_async_context(all_services(settings, own_url_is_public=True))

        installation = Installation(hosted.runtime, folder)
        microsoft = found_company(m365)
        stand_ins = (sandbox_url, await stack.enter_async_context(Shop().serve()))
        if stored := (await hosted.runtime.catalog.tenants()).get(company.TENANT):
            # Not as a file, which would take back what the console owns.
            moved = revised(stored, company.readdressed(stored.config, *stand_ins))
            await put_in_force(hosted.runtime, moved, stored)
        else:
            await installation.apply(Config.model_validate(company.configuration(microsoft, *stand_ins)))
        if config:
            for warning in overruled(await installation.apply(config, "keep")):
                say(f"Warning: {warning}")
        tokens = await _tokens(hosted.runtime, folder)

        add_mailbox_page(hosted, m365, company.TENANT, company.MAILBOX)
        mailbox = m365.organizations[company.DOMAIN].mailbox(company.MAILBOX)
        narrator = Narrator(hosted.url, tokens["token"], partial(_in_inbox, mailbox))
        await asyncio.to_thread(narrator.pass_over_history)
        stack.enter_context(announced(folder, hosted))
        stack.enter_context(narrator.telling())
        if not mailbox.messages("inbox"):
            await asyncio.to_thread(add_documents, hosted.url, tokens["token"])
            m365.deliver(compose(company.FIRST_QUESTION, company.FIRST_SUBJECT), company.MAILBOX, "pass")
            await asyncio.to_thread(narrator.first_pause.wait, _FIRST_RUN_SECONDS)

        addresses = {"api_url": hosted.url, "grpc": hosted.grpc_address, "sandbox_url": sandbox_url}
        write_json(folder.demo, {**addresses, **tokens, "mailbox": company.MAILBOX, "domain": company.DOMAIN})
        stack.callback(folder.demo.unlink, missing_ok=True)
        _invite(folder, hosted, await asyncio.to_thread(_sign_in_link, hosted.url, tokens["token"]))
        yield


async def _model(stack: AsyncExitStack) -> dict[str, Any]:
    say("The demo runs Deskhand's real services against a local stand-in for Microsoft 365.")
    settings = load_settings()
    if settings.model or settings.model_url:
        say(f"Model: {settings.model}")
        return {}
    say(_STAND_IN)
    return {
        "model": f"openai:{MODEL_NAME}",
        "model_url": await stack.enter_async_context(ModelServer().serve()),
        "model_api": "chat",
        "model_tool_calls": "native",
        "model_reasoning_effort": None,
    }


def found_company(m365: Microsoft365) -> dict[str, Any]:
    """Returns the `microsoft` section of its configuration. What exists already is kept."""
    org = m365.add_organization(company.DOMAIN)
    for address, name in company.PEOPLE.items():
        org.add_user(address, name)
    for client in company.CLIENTS.values():
        org.add_application(client["client_id"], client["client_secret"], ())
    applications = {}
    for name, application in APPLICATIONS.items():
        client_id, secret = f"demo-{name}", f"opens-only-the-sandbox-{name}"
        org.add_application(client_id, secret, application.roles)
        applications[name] = {"client_id": client_id, "client_secret": secret}
    unpaced = {"sends_per_minute": 10**6, "recipients_per_day": 10**6}  # The sandbox has no sending quota.
    return {"tenant_id": org.id, "applications": applications, **unpaced}


async def _tokens(runtime: Runtime, folder: DataFolder) -> dict[str, str]:
    """The same from one start to the next. The first is also the one that commands use."""
    owner = {"tenant": company.TENANT, "subject": company.OWNER}
    person = Token(name=DEMO_TOKEN, scopes=("admin", "approve"), **owner)
    service = Token(name="demo-invoke", scopes=("invoke",), agents=(company.AGENT,), **owner)
    return {
        "token": await kept_token(runtime, folder, person),
        "invoke_token": await kept_token(runtime, folder, service),
    }


def _in_inbox(mailbox: Mailbox, message_id: str) -> bool:
    message = mailbox.find_message(message_id)
    return message is not None and message.folder_id == mailbox.folder("inbox").id


def add_documents(url: str, token: str) -> None:
    with open_api(url, token) as api:
        for source in company.SOURCES:
            api.post(f"knowledge/sources/{source}/documents", {"documents": company.documents(source)})
        for memory in company.MEMORIES:
            api.post("knowledge/memory", memory)


def _sign_in_link(url: str, token: str) -> str:
    with open_api(url, token) as api:
        return str(api.post("sign-in-links", None)["url"])


def _invite(folder: DataFolder, hosted: Hosted, link: str) -> None:
    examples = {
        "Ask as a customer": 'demo send "Do you ship to Norway?"',
        "Ask as a colleague": f'demo send "What is the staff discount?" --from sam@{company.DOMAIN}',
        "Ask for a refund": f'demo send "{company.REFUND_REQUEST}"',
        "Send a saved mail": "demo send FILE.eml",
        "List the runs": "runs",
        "Ask for reasons": "runs explain ID",
    }
    say("\nThe demo is ready, and shows each new run here. In another terminal, in this folder:\n")
    for purpose, words in examples.items():
        say(f"  {purpose:<20}{command_line(folder, words)}")
    say(f"\nREST: {hosted.url}/api/v1, with the token in {folder.demo}\nLog: {folder.log}")
    say(f"\nOpen the console as {company.PEOPLE[company.OWNER]}, who approves refunds:\n\n  {link}\n")
    say("Its Sandbox mailbox lets you write to the agent and read the reply.")
    say("The link works once, and `deskhand sign-in` prints another.\n\nCtrl-C stops it.")
