"""A shop whose back office looks up orders, books returns and pays refunds."""

from deskhand.catalog.config import Config
from deskhand.v1 import runs_pb2
from deskhand_gateway import setup
from tests.support.world import CUSTOMER, until

REPLY = "mailbox_messages.reply:me"
ORDER = {"id": "A-17", "total": 40, "item": "kettle"}


def step(name, tool=None, when=None, on_error=None, **arguments):
    return {"name": name, "tool": tool or name, "when": when, "on_error": on_error, "arguments": arguments}


def flow(*steps, inputs=(), **more):
    schema = {name: {"type": "str"} for name in inputs}
    return {"description": "A flow.", "input_schema": schema, "steps": list(steps), **more}


def returns():
    return flow(
        step("order", number="{{ inputs.number }}"),
        step("book", order="{{ steps.order.id }}"),
        step("refund", when="steps.order.total < 100", order="{{ steps.order.id }}"),
        step("tell", REPLY, body="Your **{{ steps.order.item }}** is return {{ steps.book.rma }}."),
        inputs=["number"],
        result={"rma": "{{ steps.book.rma }}", "refunded": "{{ steps.refund is not none }}"},
    )


def back_office(back):
    back.answers = {"order": ORDER, "book": {"rma": "R-1"}}
    readers = ["organization", CUSTOMER]
    return {
        "order": back.tool("order", "number", method="GET", audience=readers),
        "book": back.tool("book", "order", route=True, audience=readers),
        "refund": back.tool("refund", "order", audience=readers) | {"approval": "auto"},
    }


class Shop:
    def __init__(self, office, runs):
        self.office, self.back, self.config, self.agent = office, office.back, office.config, office.agent
        self._runs, self._sent, self._asked = runs, len(office.sent), office.model.requests
        self.tools = self.config["tools"] = back_office(office.back)
        self.flows = self.config["flows"] = {"returns": returns()}
        self.agent["tools"] = {"returns": {}}

    @property
    def sent(self):
        return self.office.sent[self._sent :]

    @property
    def model_requests(self):
        return self.office.model.requests - self._asked

    @property
    def done(self):
        """What the back office was asked, in order."""
        return [request["name"] for request in self.back.requests]

    async def apply(self):
        await setup.apply(self.office.world.runtime, Config.model_validate(self.config))
        await self.office.world.refresh()

    async def calls(self, run):
        """By tool, the newest of each."""
        listed = await self.office.calls(run)
        return {it.tool: it for it in sorted(listed, key=lambda it: it.created_at.ToNanoseconds())}

    async def ended(self, run):
        sql = "SELECT * FROM orchestrator.runs WHERE id = $1 AND finished_at IS NOT NULL"
        return await until(lambda: self.office.pool.fetchrow(sql, run["id"]))

    async def chat(self, text, caller=None, **fields):
        request = runs_pb2.StartRunRequest(text=text, conversation=text, wait_seconds=60, **fields)
        return await self._runs.StartRun(request, metadata=_bearer(caller or self.office.service))

    async def cancel(self, run):
        request = runs_pb2.CancelRunRequest(id=run["id"])
        await self._runs.CancelRun(request, metadata=_bearer(self.office.boss))

    async def retry(self, run):
        request = runs_pb2.RetryRunRequest(id=run["id"])
        await self._runs.RetryRun(request, metadata=_bearer(self.office.boss))
        return await self.ended(run)


def _bearer(caller):
    return [("authorization", f"Bearer {caller.token}")]
