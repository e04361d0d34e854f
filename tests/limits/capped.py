"""`deskhand up` as a process whose memory and processor time the kernel caps."""

import asyncio
import io
import itertools
import json
import os
import resource
import zipfile
from contextlib import AsyncExitStack, asynccontextmanager

import grpc
import httpx
import psutil
import yaml

from deskhand.catalog.store import CatalogStore
from deskhand.catalog.tokens import Token
from deskhand.db import open_database
from deskhand.keyring import Keyring
from deskhand.v1.gateway_pb2_grpc import GatewayStub
from deskhand_cli.folder import DataFolder
from deskhand_cli.local.tether import Tethered, free_port
from deskhand_sandbox.microsoft import Microsoft365
from deskhand_sandbox.model import ModelServer
from tests.support.cluster import DESKHAND
from tests.support.office import BackOffice, Caller
from tests.support.world import BOSS, OWNER, SECRET_KEYS, SUPPORT, TENANT, add_company, mime, until

MIB = 2**20
# What one test may add to the process.
_MEMORY, _CPU_SECONDS = 512 * MIB, 15
REQUESTS_PER_SECOND, SIGN_INS_PER_SECOND = 2, 1
_ENDED = """
SELECT run.id FROM orchestrator.runs AS run JOIN ingest.mails AS mail USING (id)
WHERE mail.message_id = $1 AND run.state = 'completed'
"""
_serial = itertools.count()


class Product:
    def __init__(self, folder, m365, model, back, http):
        self.folder, self.m365, self.model, self.back, self.http = folder, m365, model, back, http
        self.port, self.grpc_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            **{name: it for name, it in os.environ.items() if not name.startswith(("DESKHAND_", "OTEL_"))},
            **{name: it for name, it in os.environ.items() if name == "DESKHAND_CACHE_DIR"},
            "DESKHAND_SECRET_KEYS": SECRET_KEYS,
        }

    def cap(self):
        process = psutil.Process(self.process.pid)
        caps = {
            resource.RLIMIT_DATA: process.memory_info().data + _MEMORY,
            resource.RLIMIT_CPU: int(sum(process.cpu_times()[:2])) + _CPU_SECONDS,
        }
        for kind, most in caps.items():
            process.rlimit(kind, (most, process.rlimit(kind)[1]))

    async def token(self, *scopes, **grants):
        """A new one, whose rate is unspent."""
        grants = grants or ({"agents": ["support"]} if "invoke" in scopes else {"subject": BOSS})
        token = Token(tenant=TENANT, name=f"token-{next(_serial)}", scopes=scopes, **grants)
        return await self.store.create_token(token)

    async def rest(self, method, path, token=None, **options):
        headers = {"Authorization": f"Bearer {token or await self.token('admin')}"}
        return await self.http.request(method, f"{self.url}/api/v1/{path}", headers=headers, **options)

    async def caller(self, token=None):
        return Caller(self.stub, token or await self.token("invoke"))

    async def mcp(self, arguments, token=None):
        headers = {
            "Authorization": f"Bearer {token or await self.token('invoke')}",
            "Accept": "application/json, text/event-stream",
        }
        params = {"name": "lookup", "arguments": arguments}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        return await self.http.post(f"{self.url}/mcp", headers=headers, json=call)

    def deliver(self, raw=None, **fields):
        return self.m365.deliver(raw or mime(**fields), SUPPORT, "pass")

    async def completed(self, message_id):
        return await until(lambda: self.pool.fetchval(_ENDED, message_id))

    async def command(self, *arguments):
        """Under caps of its own. Returns the exit code and all that it printed."""
        caps = f'ulimit -d {_MEMORY >> 10}; ulimit -t {_CPU_SECONDS}; exec "$@"'
        process = await asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", caps, "capped", DESKHAND, *arguments, "--data", self.folder / "data"),
            env=self.environment,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        printed, _ = await process.communicate()
        return process.returncode, printed.decode()

    async def assert_serving(self):
        assert self.process.exit_code is None, self.process.output()
        assert "MemoryError" not in self.process.output()
        self.back.answers.clear()
        answer = await self.rest("POST", "tool-calls", await self.token("invoke"), json={"tool": "lookup"})
        assert answer.json()["result"] == {"ok": True}


def _configuration(microsoft, back):
    lookup = back.tool("lookup", effect="read", parameters={"properties": {"text": {}}})
    tools = ["lookup", "mailbox_attachments.read:me"]
    return {
        "tenant": TENANT,
        "microsoft": microsoft,
        "mailboxes": {SUPPORT: {"agent": "support", "owner": OWNER, "audience": "organization"}},
        "agents": {"support": {"instructions": "Help.", "tools": tools}},
        "tools": {"lookup": lookup},
        "knowledge_sources": {"handbook": {"audience": "public"}},
    }


@asynccontextmanager
async def open_product(folder):
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        m365, model, back = Microsoft365(), ModelServer(), await enter(BackOffice().serving())
        product = Product(
            folder, m365, model, back, await enter(httpx.AsyncClient(trust_env=False, timeout=90))
        )
        _, microsoft = add_company(m365, "acme.example", (SUPPORT, OWNER, BOSS))
        (config := folder / "tenant.yaml").write_text(yaml.safe_dump(_configuration(microsoft, back)))
        settings = {
            **dict.fromkeys(("graph_url", "login_url"), await enter(m365.serve())),
            "model": "openai:scripted",
            "model_url": await enter(model.serve()),
            "public_url": product.url,
            "http_port": product.port,
            "grpc_port": product.grpc_port,
            "requests_per_second": REQUESTS_PER_SECOND,
            "sign_ins_per_second": SIGN_INS_PER_SECOND,
        }
        product.environment |= {f"DESKHAND_{name.upper()}": str(it) for name, it in settings.items()}
        product.process = process = Tethered(
            [DESKHAND, "up", "--data", folder / "data", "--config", config],
            stack.enter_context((folder / "log").open("ab")),
            env=product.environment,
        )
        stack.push_async_callback(asyncio.to_thread, process.stop)
        await until(lambda: "is ready" in process.output() or process.exit_code is not None, 150)
        assert process.exit_code is None, process.output()
        database = await enter(
            open_database(DataFolder(folder / "data").running()["settings"]["database_url"], 2)
        )
        product.pool, product.store = database.pool, CatalogStore(database, Keyring(SECRET_KEYS))
        product.stub = GatewayStub(await enter(grpc.aio.insecure_channel(f"127.0.0.1:{product.grpc_port}")))
        await until(lambda: m365.subscriptions)
        yield product


def nested(depth, key="a"):
    return json.loads(f'{{"{key}":' * depth + "1" + "}" * depth)


def laughs():
    """Lines of YAML, after which *l9 stands for ten billion values."""
    lines = [f"l{it}: &l{it} [{', '.join([f'*l{it - 1}' if it else 'ha'] * 10)}]" for it in range(10)]
    return "".join(f"{line}\n" for line in lines)


def archive_of(megabytes):
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("word/document.xml", "w") as part,
    ):
        for _ in range(megabytes):
            part.write(bytes(MIB))
    return packed.getvalue()
