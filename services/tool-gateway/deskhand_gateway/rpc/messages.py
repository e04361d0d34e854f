"""Calls and findings as protobuf messages."""

from collections.abc import Iterable

import orjson

from deskhand.v1 import gateway_pb2 as pb
from deskhand_gateway.calls.call import Call, Finding
from deskhand_gateway.calls.explain import explain
from deskhand_gateway.calls.states import WAITING, State
from deskhand_gateway.policy.case import Case


def json_text(value: object) -> str:
    return "" if value is None else orjson.dumps(value).decode()


def findings(found: Iterable[Finding]) -> list[pb.Finding]:
    return [pb.Finding(**it.model_dump()) for it in found if it.verdict != "allow"]


def call_message(case: Case, *, with_content: bool) -> pb.ToolCall:
    call = case.call
    message = pb.ToolCall(
        id=call.id,
        run_id=call.run_id,
        agent=call.request.agent,
        tool=case.found.name if case.found else call.request.tool if with_content else "unknown",
        state=pb.CallState.Value(call.state),
        error_kind=call.outcome.error_kind if call.outcome else "",
        admin_tags=case.settings.admin_tags,
        mode="shadow" if call.shadow else call.record.mode,
        verdict=call.verdict,
    )
    message.created_at.FromDatetime(call.created_at)
    message.updated_at.FromDatetime(call.updated_at)
    if call.state in WAITING and call.record.expires_at:
        message.expires_at.FromDatetime(call.record.expires_at)
    if via := call.request.via:
        message.parent, message.step = via.parent, via.step
    if with_content:
        _add_content(message, call)
        if call.state is State.WAITING_INPUT and (question := call.record.question):
            message.question, message.card_json = question.text, json_text(question.card)
            message.form_schema_json = json_text(question.form)
        elif call.state is State.WAITING_INPUT and case.found:
            message.form_schema_json = json_text(case.found.form)
    return message


def _add_content(message: pb.ToolCall, call: Call) -> None:
    record, context = call.record, call.request.context
    message.arguments_json = json_text(call.arguments) if record.edits else call.request.arguments
    message.plan_json = json_text(record.plan)
    message.plan_hash = record.plan_hash
    message.findings.extend(findings(record.findings))
    message.requester = context.requester.address
    message.approver = record.decisions[-1].by if record.decisions else ""
    message.explanation.extend(explain(call))
    message.had_read.extend(source.name for source in context.label.sources)
    if call.outcome:
        message.result_json, message.error = json_text(call.outcome.result), call.outcome.error
        if response := call.outcome.response:
            message.response, message.card_json = response.text, json_text(response.card)
