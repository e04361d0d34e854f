"""A mail's way through six processes. The `cluster` fixture checks logs and spans after every test."""

import asyncio
import json
from contextlib import suppress

import yaml

from deskhand_cli.host import SERVICES
from tests.flows.shop import flow, step
from tests.support.world import until
from tests.system.customer import COMPLETE, INTERNAL, REPLY, SEARCH, Hesitation, answered_once, ask


async def test_a_mail_gets_a_reply_from_the_handbook(cluster):
    mail = ask(cluster)

    run = await answered_once(cluster, mail)

    assert run["subject"] == "My kettle"
    assert INTERNAL["claims"] not in json.dumps([run, cluster.replies(mail)])
    assert run["id"] in cluster.replica("tool-gateway").log


async def test_a_topic_s_flow_asks_a_prompt_and_outlives_its_gateway(cluster, tmp_path):
    config = yaml.safe_load(await cluster.command("export"))
    config["prompts"] = {"word_it": {"description": "Words it.", "template": "Word the flow's answer."}}
    steps = step("word_it"), step("tell", REPLY, body="{{ steps.word_it.text }}")
    config["flows"] = {"answer": flow(*steps)}
    config["tools"] = config.get("tools", {}) | {"word_it": {"approval": "required"}}
    config["agents"]["support"]["topics"] = {"samovar": {"phrases": "samovar", "flow": "answer"}}
    (tmp_path / "tenant.yaml").write_text(yaml.safe_dump(config))
    await cluster.command("apply", str(tmp_path / "tenant.yaml"))
    await asyncio.sleep(1)  # Every service has the new catalog within a second.
    cluster.model.brain = lambda seen: "We mend those."

    mail = cluster.deliver(body="Do you mend a samovar?")
    [held] = await until(lambda: _held(cluster, "word_it"))
    cluster.replica("tool-gateway").kill()
    await cluster.scale(1)
    await until(lambda: _confirmed(cluster, held))

    run = await cluster.run_of(mail)
    assert {it["tool"]: it["state"] for it in run["calls"]} == dict.fromkeys(
        ("answer", "word_it", REPLY), "DONE"
    )
    assert ["We mend those." in it["body"] for it in cluster.replies(mail)] == [True]


async def _held(cluster, tool):
    return [
        it for it in await cluster.items("tool-calls", state="WAITING_CONFIRMATION") if it["tool"] == tool
    ]


async def _confirmed(cluster, call):
    """The console may need a moment to reach a gateway that has just started."""
    with suppress(AssertionError):
        return await cluster.rest("POST", f"tool-calls/{call['id']}/confirm", {})


async def test_each_mail_has_one_connected_trace(cluster):
    mails = [ask(cluster), ask(cluster)]
    runs = [await answered_once(cluster, mail) for mail in mails]

    traces = [await until(lambda run=run: _whole_trace(cluster.collector.spans, run)) for run in runs]

    assert traces[0][0].trace != traces[1][0].trace
    for spans in traces:
        assert [(it.service, it.name) for it in spans if not it.parent] == [
            ("deskhand-ingest", "notice mail")
        ]
        assert sum((it.service, it.name) == ("deskhand-orchestrator", "chat scripted") for it in spans) == 3
        [search] = [it for it in spans if it.name == "Search"]
        assert _services_above(search, spans) == ["knowledge", "tool-gateway", "orchestrator", "ingest"]


def _whole_trace(spans, run):
    """Each process exports in its own time, so this is None until every step and its parent are in."""
    traces = {it.trace for it in spans if it.attributes.get("gen_ai.conversation.id") == run["id"]}
    assert len(traces) <= 1
    found = [it for it in spans if it.trace in traces]
    steps = {"Search", *(f"execute_tool {tool}" for tool in (SEARCH, REPLY, COMPLETE))}
    connected = {it.parent for it in found} <= {b"", *(it.id for it in found)}
    return found if connected and steps <= {it.name for it in found} else None


def _services_above(span, spans):
    by_id, services = {it.id: it for it in spans}, []
    while span:
        services.append(span.service.removeprefix("deskhand-"))
        span = by_id.get(span.parent)
    return list(dict.fromkeys(services))


async def test_sigterm_in_mid_run_exits_cleanly_and_loses_nothing(cluster):
    model = Hesitation(cluster, turn=1)
    mail = ask(cluster)
    await model.reached.wait()
    replicas = [cluster.replica(service) for service in SERVICES]

    statuses = await asyncio.gather(*(replica.terminate() for replica in replicas))

    assert dict(zip(SERVICES, statuses, strict=True)) == dict.fromkeys(SERVICES, 0)
    for replica in replicas:
        lines = [json.loads(line) for line in replica.log.rpartition('"Draining"')[2].splitlines()[1:]]
        assert '"Draining"' in replica.log
        assert [line for line in lines if line["level"] == "ERROR"] == []
    model.over.set()
    await cluster.scale(1)
    await answered_once(cluster, mail)
