"""Prompt tools: one model call, with what the requester may read, and a result that is checked."""

import pytest

from deskhand.errors import Invalid
from deskhand_sandbox.model import Call
from tests.support.office import REPLY, scripted, state
from tests.support.world import COLLEAGUE, CUSTOMER, until

TRIAGE = {
    "description": "Rate a complaint.",
    "input_schema": {"text": {"type": "str"}, "hint": {"type": "str", "required": False}},
    "instructions": "You rate complaints.",
    "template": "Rate: {{ inputs.text }}{% if inputs.hint %} ({{ inputs.hint }}){% endif %}",
    "output_schema": {
        "mood": {"type": "str", "enum": ["calm", "angry"]},
        "days": {"type": "int", "default": 3},
    },
}
LOOK_UP = {
    "description": "Look something up.",
    "input_schema": {"text": {"type": "str"}},
    "template": "Answer: {{ inputs.text }}",
    "knowledge": {"query": "{{ inputs.text }}", "limit": 20},
}
ANGRY = [Call("give_result", {"mood": "angry"})]


def brain(answer, *turns):
    """Takes a run's turns, and gives this answer to a prompt. By default that is the prompt itself."""

    def think(seen):
        if "complete" in seen.tools:
            return scripted(*turns)(seen)
        think.asked.append(seen)
        return seen.mails[0] if answer is None else answer

    think.asked = []
    return think


async def offer(studio, prompt, agent=(), **assignment):
    tools = {"ask": assignment, "mailbox_messages.reply:me": {}}
    await studio.configure({"tools": tools, **dict(agent)}, prompts={"ask": prompt})


@pytest.mark.parametrize(
    "answer", [ANGRY, '{"mood": "angry", "days": null}', '```json\n{"mood": "angry"}\n```']
)
async def test_inputs_stay_text_and_the_result_is_typed(studio, answer):
    await offer(studio, TRIAGE)
    model = studio.office.model.brain = brain(answer, Call("ask", {"text": "{{ 7 * 7 }}"}), Call("ask", {}))
    typed, invalid = await studio.results(await studio.office.handle())
    assert typed == {"mood": "angry", "days": 3}
    assert "text" in invalid["error"]
    [asked] = model.asked
    assert (asked.mails, asked.tools) == (["Rate: {{ 7 * 7 }}"], ["give_result"])
    assert "You rate complaints." in asked.instructions


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ([Call("give_result", {"mood": "odd"})], "output_schema. mood"),
        ("Angry!", "not JSON"),
        ("", "no answer"),
    ],
)
async def test_an_answer_that_does_not_fit_is_an_error(studio, answer, words):
    await offer(studio, TRIAGE)
    studio.office.model.brain = brain(answer, Call("ask", {"text": "Hi"}))
    assert words in (await studio.office.call_of()).error


@pytest.mark.parametrize(
    ("mail", "knowledge", "assignment", "secrets"),
    [
        ({}, {}, {}, []),
        ({}, {"sources": "internal"}, {}, []),
        ({"sender": COLLEAGUE, "auth": "internal"}, {}, {}, ["MARGIN"]),
        ({"sender": COLLEAGUE, "auth": "internal"}, {"sources": "handbook"}, {}, []),
        ({"sender": COLLEAGUE, "auth": "internal"}, {}, {"sources": "handbook"}, []),
    ],
)
async def test_knowledge_is_filtered_by_who_asked(studio, mail, knowledge, assignment, secrets):
    await offer(studio, LOOK_UP | {"knowledge": LOOK_UP["knowledge"] | knowledge}, **assignment)
    studio.office.model.brain = brain(None, Call("ask", {"text": "margin, salary and warranty of kettles"}))
    [result] = await studio.results(await studio.office.handle(**mail))
    assert [it for it in ("MARGIN", "SALARY") if f"SECRET-{it}" in result["text"]] == secrets
    assert ("two years" in result["text"]) == (knowledge.get("sources") != "internal")


async def test_even_a_fault_is_labelled_with_what_was_read(studio):
    await offer(studio, LOOK_UP | {"output_schema": {"n": {"type": "int"}}})
    turns = Call("ask", {"text": "margin on kettles"}), Call(REPLY, {"body": "Hi", "cc": [CUSTOMER]})
    studio.office.model.brain = brain([Call("give_result", {"SECRET-MARGIN": 1})], *turns)
    run = await studio.office.handle(sender=COLLEAGUE, auth="internal", Cc=CUSTOMER)
    outcome = await studio.pool.fetchval(
        "SELECT outcome FROM gateway.calls WHERE id = $1", (await studio.office.calls(run))[0].id
    )
    assert "does not fit" in outcome["error"]
    assert "knowledge source internal" in [it["name"] for it in outcome["label"]["sources"]]


async def test_its_tokens_count_against_the_run_and_the_day(studio):
    long = TRIAGE | {"instructions": "Think. " * 12_000}
    await offer(studio, long, {"budgets": {"tokens": 20_000, "daily_tokens": 10**9}})
    model = studio.office.model.brain = brain(ANGRY, Call("ask", {"text": "1"}), Call("ask", {"text": "2"}))
    run = await studio.office.handle()
    assert (run["state"], run["note"], len(model.asked)) == (
        "failed",
        "The run used its budget of 20000 tokens.",
        1,
    )
    assert await studio.pool.fetchval("SELECT sum(tokens) FROM orchestrator.spend") == run["tokens"] > 21_000


async def test_it_waits_out_an_outage_of_the_model(studio):
    await offer(studio, TRIAGE)
    office = studio.office
    office.model.brain = brain(ANGRY)
    office.model.outage(503, times=1)
    call = await office.service.invoke("ask", {"text": "Hi"})

    async def done():
        return state(await office.service.GetCall(id=call.id)) == "DONE"

    await until(done)


async def test_the_workshop_tests_one_that_no_agent_has(studio):
    await studio.configure(prompts={"rate": TRIAGE, "look_up": LOOK_UP})
    studio.office.model.brain = brain(ANGRY)
    call = await studio.admin.json("POST", "tools/rate/test", {"arguments": {"text": "Hi"}})
    assert call["result"] == {"mood": "angry", "days": 3}
    studio.office.model.brain = brain(None)
    call = await studio.admin.json("POST", "tools/look_up/test", {"arguments": {"text": "warranty"}})
    assert "two years" in call["result"]["text"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"template": "{{ inputs.txt }}"}, "prompts.ask.template: input_schema has no txt"),
        ({"template": "{{ text }}"}, "there is no variable text"),
        ({"template": "{{ inputs.text"}, "prompts.ask.template"),
        ({"template": " "}, "it is empty"),
        ({"knowledge": {"query": "{{ inputs.q }}"}}, "knowledge.query: input_schema has no q"),
        ({"output_schema": {"n": {"type": "money"}}}, "prompts.ask.output_schema.n.type"),
    ],
)
async def test_a_faulty_definition_is_refused(studio, change, words):
    with pytest.raises((Invalid, ValueError), match=words):
        await offer(studio, TRIAGE | change)
