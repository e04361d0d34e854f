import json

from fastapi import APIRouter, Request, Response

from deskhand.errors import Conflict, Invalid
from deskhand.v1 import gateway_pb2 as pb
from deskhand_console.api.callers import Caller
from deskhand_console.api.pages import Page, Paging
from deskhand_console.api.problems import explain
from deskhand_console.inbox.people import People
from deskhand_console.inbox.schemas import HumanRequest, QuestionAnswer
from deskhand_console.tools.gateway import Gateway
from deskhand_console.web.forms import changed, fields_of, filled_in
from deskhand_console.web.rendering import go_to, page
from deskhand_console.web.visitors import Form, Visitor


def router(people: People, gateway: Gateway) -> APIRouter:
    routes = APIRouter()

    @routes.get("/inbox")
    async def inbox(request: Request, visitor: Visitor, window: Paging) -> Response:
        only_reads = set(visitor.caller.token.scopes) == {"read"}
        waiting = Page(items=[]) if only_reads else await people.waiting(visitor.caller, window)
        return page(request, "inbox/templates/inbox.html", waiting=waiting)

    @routes.get("/inbox/{id}")
    async def show(request: Request, visitor: Visitor, id: str) -> Response:
        return _show(request, visitor.caller, await people.get(visitor.caller, id), {})

    @routes.post("/inbox/{id}")
    async def decide(request: Request, visitor: Visitor, id: str, form: Form) -> Response:
        caller = visitor.caller
        try:
            await _act(people, gateway, caller, item := await people.get(caller, id), form)
        except (Invalid, Conflict) as refusal:
            return _show(request, caller, await people.get(caller, id), form, *explain(refusal))
        return go_to(f"/inbox/{item.id}")

    return routes


def _show(
    request: Request,
    caller: Caller,
    item: HumanRequest,
    typed: dict[str, str],
    status: int = 200,
    problem: str = "",
) -> Response:
    shares = "share" in typed if typed else item.agent in caller.tenant.config.people.share_answers
    values = {"fields": fields_of(item.form_schema, item.values), "typed": typed, "shares": shares}
    return page(request, "inbox/templates/request.html", status, item=item, problem=problem, **values)


async def _act(
    people: People, gateway: Gateway, caller: Caller, item: HumanRequest, form: dict[str, str]
) -> None:
    rpcs, fields = gateway.rpcs, fields_of(item.form_schema, item.values)
    match form.get("action"):
        case "approve" | "edit":
            if not (seen := form.get("plan_hash", "")) and item.plan_hash:
                raise Conflict("The call's plan is not the one that you saw. Look at it again.")
            edits = json.dumps(changed(fields, form))
            await gateway.call(
                caller, rpcs.Confirm, pb.ConfirmRequest(id=item.id, plan_hash=seen, edits_json=edits)
            )
        case "reject":
            await gateway.call(
                caller, rpcs.Reject, pb.RejectRequest(id=item.id, comment=form.get("comment", ""))
            )
        case "submit":
            values = json.dumps(filled_in(fields, form))
            await gateway.call(caller, rpcs.Submit, pb.SubmitRequest(id=item.id, values_json=values))
        case "release":
            await gateway.call(caller, rpcs.Release, pb.ReleaseRequest(id=item.id))
        case "answer":
            await people.answer(
                caller, item.id, QuestionAnswer(text=form.get("text", ""), share="share" in form)
            )
        case "dismiss":
            await people.dismiss(caller, item.id)
        case _:
            raise Invalid("The form names no action.")
