"""The People service: what waits for the caller, and their answers."""

from deskhand.bus.topics import REQUEST_DUE
from deskhand.catalog.tenant import Tenant
from deskhand.catalog.tokens import Token
from deskhand.errors import Conflict, Forbidden, Invalid, NotFound
from deskhand.ids import parse_cursor, parse_id
from deskhand.rpc import Rpc, header, unary
from deskhand.runtime import Runtime
from deskhand.v1 import people_pb2 as pb
from deskhand.v1.people_pb2_grpc import PeopleServicer
from deskhand_gateway.calls.decisions import approves
from deskhand_gateway.calls.states import State
from deskhand_gateway.inputs.offering import open_parameters, rules_for
from deskhand_gateway.people.cards import card_of, moment
from deskhand_gateway.people.matter import Matter, Matters
from deskhand_gateway.people.notices import Notices
from deskhand_gateway.people.requests import Answer, Request, Requests
from deskhand_gateway.rpc.messages import json_text

_PAGE, _LARGEST_PAGE = 50, 200
_LONGEST_ANSWER = 20_000


class People(PeopleServicer):
    def __init__(self, runtime: Runtime, requests: Requests, matters: Matters, notices: Notices) -> None:
        self._runtime = runtime
        self._requests = requests
        self._matters = matters
        self._notices = notices

    @unary
    async def ListRequests(self, request: pb.ListRequestsRequest, rpc: Rpc) -> pb.ListRequestsResponse:
        token, tenant = await self._caller(rpc)
        agents = [name for name in tenant.config.agents if token.admin or approves(tenant, token, name)]
        limit = min(request.limit or _PAGE, _LARGEST_PAGE)
        before = parse_cursor(request.cursor)
        found = await self._requests.open_for(tenant.name, agents, token.addresses, before, limit + 1)
        matters = [await self._matters.of(it) for it in found[:limit]]
        return pb.ListRequestsResponse(
            requests=[
                _card_for(token, matter)
                for matter in matters
                if not matter.moot and await self._sees(token, matter)
            ],
            next=found[limit - 1].id if len(found) > limit else "",
        )

    @unary
    async def GetRequest(self, request: pb.GetRequestRequest, rpc: Rpc) -> pb.HumanRequest:
        return await self._show(rpc, request.id)

    @unary
    async def Answer(self, request: pb.AnswerRequest, rpc: Rpc) -> pb.HumanRequest:
        token, matter = await self._find(rpc, request.id)
        asked = matter.request
        if asked.kind != "question" or not (token.subject and _decides(matter.tenant, token, asked)):
            raise Forbidden("Only someone who was asked a question can answer it.")
        if not 0 < len(text := request.text.replace("\r\n", "\n").strip()) <= _LONGEST_ANSWER:
            raise Invalid(f"An answer has 1 to {_LONGEST_ANSWER:,} characters.")
        answer = Answer(by=token.subject, text=text, shared=request.share)
        if matter.moot or not await self._requests.answer(asked, answer, matter.expires_at):
            raise Conflict("The question has already been answered, was withdrawn or has expired.")
        self._runtime.bus.publish(REQUEST_DUE, pb.RequestDue(tenant=asked.tenant, request_id=asked.id))
        return await self._show(rpc, request.id)

    @unary
    async def Dismiss(self, request: pb.GetRequestRequest, rpc: Rpc) -> pb.HumanRequest:
        token, matter = await self._find(rpc, request.id)
        if matter.request.kind != "failure" or not _decides(matter.tenant, token, matter.request):
            raise Forbidden("Only a failed run can be dismissed, and only by an approver of its agent.")
        await self._requests.end(matter.request, "closed")
        return await self._show(rpc, request.id)

    async def _caller(self, rpc: Rpc) -> tuple[Token, Tenant]:
        token = await self._runtime.catalog.authenticate(header(rpc, "authorization"))
        token.require("approve", "answer", "admin")
        return token, await self._runtime.catalog.tenant(token.tenant)

    async def _find(self, rpc: Rpc, subject: str) -> tuple[Token, Matter]:
        token, tenant = await self._caller(rpc)
        request = await self._requests.newest_about(tenant.name, parse_id(subject, "request"))
        if not (request and await self._sees(token, matter := await self._matters.of(request))):
            raise NotFound(f"There is no request {subject} for {token.subject or 'this token'}.")
        return token, matter

    async def _sees(self, token: Token, matter: Matter) -> bool:
        tenant, request = matter.tenant, matter.request
        if token.admin or approves(tenant, token, request.agent) or _decides(tenant, token, request):
            return True
        told = token.addresses.intersection(request.asked)
        return bool(told) and await self._matters.owner_to_tell(matter) in told

    async def _show(self, rpc: Rpc, subject: str) -> pb.HumanRequest:
        token, matter = await self._find(rpc, subject)
        card, case = _card_for(token, matter), matter.case
        card.notifications.extend(await self._notices.history(matter.request.id))
        if card.state != "open":
            card.ending = _ending(matter)
        elif case and case.found and card.kind == "form":
            card.form_schema_json = json_text(case.found.form)
        elif case and case.found and card.kind == "approval":
            rules = rules_for(case.tenant, card.agent, case.found.name)
            editable = open_parameters(case.found, rules, case.found.unshown(case.tenant))
            card.form_schema_json = json_text(editable)
            answered = {name: it for name, it in case.record.filled.items() if name in editable["properties"]}
            card.values_json = json_text(case.call.arguments | answered)
        return card


def _decides(tenant: Tenant, token: Token, request: Request) -> bool:
    if request.kind == "question":
        asked = not token.addresses.isdisjoint(request.asked)
        return asked and not {"approve", "answer"}.isdisjoint(token.scopes)
    return approves(tenant, token, request.agent, request.passed_to)


def _card_for(token: Token, matter: Matter) -> pb.HumanRequest:
    card = card_of(matter)
    card.mine = _decides(matter.tenant, token, matter.request)
    if not card.mine:
        # An owner who was only told must not read that it waits for them.
        card.asked[:] = [person for person in card.asked if person not in token.addresses]
    if matter.moot and card.state == "open":
        card.state = "closed"
    return card


def _ending(matter: Matter) -> str:
    request = matter.request
    if request.answer:
        return f"{request.answer.by} answered: {request.answer.text}"
    if request.state == "expired":
        return "Nobody responded in time, and the agent went on without it."
    if not matter.case or request.kind == "question" or matter.moot:
        return "This no longer needs anyone."
    call = matter.case.call
    decided = [f"{it.by} {it.what} it on {moment(it.at)}." for it in call.record.decisions[-1:]]
    if request.kind == "doubt" or (decided and call.record.decisions[-1].what == "rejected"):
        return " ".join(decided)
    outcome = "It has been carried out." if call.state is State.DONE else "It is being carried out."
    return " ".join([*decided, (call.outcome and call.outcome.error) or outcome])
