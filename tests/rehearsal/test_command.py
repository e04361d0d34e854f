"""The command as CI runs it, with a model and with settings that name real servers."""

import itertools
import json
from xml.etree import ElementTree

from deskhand_sandbox.model import Call, ModelServer
from tests.rehearsal.support import MAIL, REPLY, shell, written
from tests.support.office import BackOffice


async def test_a_model_is_judged_over_repeats_and_nothing_else_is_reached(tmp_path):
    moods, instructions = itertools.cycle(["Gladly.", "Go away <now> & \x1b[0m"]), []

    def fickle(conversation):
        instructions.append(conversation.instructions)
        if "outage" in conversation.mails[0]:
            model.outage(401)
        if conversation.turn:
            return [Call("complete", {})]
        return [Call("mailbox_messages_reply_me", {"body": next(moods)})]

    script = {"script": [{REPLY: {"body": "Scripted."}}]}
    file = written(
        tmp_path,
        {"name": "Run: sometimes kind", "expect": {"sent": [{"contains": "gladly"}]}, **script},
        {"name": "Run: follows the script", "expect": {"sent": [{"contains": "scripted"}]}, **script},
        {"name": "Left out", "expect": {"run": "failed"}},
        {"name": "Run: without a key", "mail": MAIL | {"body": "outage"}, "forbid": {"calls": "executions"}},
    )
    model = ModelServer(fickle)
    async with model.serve() as url, BackOffice().serving() as real:
        host = real.url.removeprefix("http://")
        settings = dict.fromkeys(
            ("GRAPH_URL", "LOGIN_URL", "QDRANT_URL", "EMBEDDING_URL", "PUBLIC_URL"), real.url
        )
        settings |= dict.fromkeys(("KAFKA_BOOTSTRAP", "GATEWAY_ADDRESS", "KNOWLEDGE_ADDRESS"), host)
        settings |= {
            "DATABASE_URL": f"postgresql://u:p@{host}/real",
            "READ_ONLY": "true",
            "DATA": "real-data",
        }
        settings |= {"MODEL": "openai:fickle", "MODEL_URL": url}
        code, output = await shell(
            f"deskhand test {file} -k RUN: --repeat 2 --need 1 --json --junit out/junit.xml",
            OTEL_EXPORTER_OTLP_ENDPOINT=real.url,
            TMPDIR=str(tmp_path),
            **{f"DESKHAND_{name}": value for name, value in settings.items()},
        )
    assert code == 2, output
    assert real.requests == [] and sorted(it.name for it in tmp_path.iterdir()) == ["out", file.name]
    assert "You answer our customers' mail." in instructions[0]
    report = json.loads(output)
    assert (report["model"], report["tests_instructions"]) == ("openai:fickle", True)
    assert [(it["verdict"], it["passes"]) for it in report["scenarios"]] == [
        ("passed", 1),
        ("failed", 0),
        ("error", 0),
    ]
    [suite] = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert [suite.get(it) for it in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert "Go away <now> &" in suite.find("testcase/failure").text
    assert "A run cannot go on" in suite.find("testcase/error").get("message")
