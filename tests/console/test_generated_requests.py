"""Schemathesis over the whole OpenAPI document. FUZZ_EXAMPLES and FUZZ_SEED make a long run of it."""

import asyncio
import json
import os
import re
import socket
import sys
from pathlib import Path

import pytest
from yarl import URL

from tests.console.routes import ROUTES
from tests.support.world import OWNER

EXAMPLES, SEED = int(os.environ.get("FUZZ_EXAMPLES", 0)), os.environ.get("FUZZ_SEED", "1")


@pytest.fixture
def fenced(desk, monkeypatch):
    """Generated configuration names made-up hosts. The services may reach only this test's own servers."""
    settings = desk.world.settings
    urls = (desk.url, desk.queue_url, settings.graph_url, settings.model_url)
    ports = {URL(url).port for url in (*urls, settings.database_url.get_secret_value())}
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def resolve_own(host, *arguments, **options):
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "Not one of this test's servers")
        return resolve(host, *arguments, **options)

    def connect_own(self, address):
        if self.family != socket.AF_UNIX and not (address[0] == "127.0.0.1" and address[1] in ports):
            raise ConnectionRefusedError("Not one of this test's servers")
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_own)
    monkeypatch.setattr(socket.socket, "connect", connect_own)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def real_targets(things):
    """Made-up ids would all end at a 404, so paths name the tenant's own things."""
    for name, route in ROUTES.items():
        targets = zip(re.findall(r"{(\w+)}", name), route.targets.split(), strict=True)
        if values := ", ".join(f'"path.{key}" = {json.dumps(things[it])}' for key, it in targets):
            yield f'[[operations]]\ninclude-name = "{name}"\nparameters = {{ {values} }}\n'


@pytest.mark.timeout(3600 if EXAMPLES else 300)
@pytest.mark.parametrize("real", [False, True] if EXAMPLES else [True])
async def test_no_generated_request_is_a_server_error(desk, things, fenced, tmp_path, real):
    (tmp_path / "schemathesis.toml").write_text("".join(real_targets(things)) if real else "")
    token = await desk.world.token("admin", "approve", "answer", subject=OWNER)
    process = await asyncio.create_subprocess_exec(
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{desk.url}/api/v1/openapi.json"),
        *("--header", f"Authorization: Bearer {token}", "--checks", "not_a_server_error"),
        *("--phases", "coverage,fuzzing" if EXAMPLES else "fuzzing", "--max-examples", str(EXAMPLES or 8)),
        *("--seed", SEED, "--generation-database", "none", "--generation-with-security-parameters", "false"),
        *("--no-shrink", "--suppress-health-check", "all", "--warnings", "off", "--request-timeout", "120"),
        *("--max-redirects", "0", "--no-color"),
        cwd=tmp_path,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    try:
        report = (await process.communicate())[0].decode()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    print(report)
    assert process.returncode == 0
    assert f"Tested: {len(ROUTES)}\n" in report
