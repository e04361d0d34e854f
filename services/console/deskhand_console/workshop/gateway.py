import json
from typing import Any

import grpc
from pydantic import BaseModel, Field

from deskhand.v1 import workshop_pb2 as pb
from deskhand.v1.workshop_pb2_grpc import WorkshopStub
from deskhand.values import Value
from deskhand_console.api.callers import Caller
from deskhand_console.api.remote import Remote, view
from deskhand_console.tools.schemas import ToolCall

_ask = Remote("tool-gateway")
_PATIENT_SECONDS = 900


class ImportOptions(Value):
    name: str = Field(description="What the tools' names begin with")
    base_url: str = Field("", description="In place of the document's server, path included")
    connection: str = ""
    allow_private_address: bool = False
    audience: list[str] = []
    only: list[str] = Field([], description="Patterns for operation ids, paths or tags")
    goal: str = Field("", description="With it, a model chooses the tools and rewrites their descriptions")
    replace: bool = False
    dry_run: bool = False


class ImportedTool(BaseModel):
    name: str
    operation: str
    description: str


class SkippedOperation(BaseModel):
    operation: str
    reason: str


class ImportReport(BaseModel):
    tools: list[ImportedTool]
    skipped: list[SkippedOperation]


class DefinitionChange(BaseModel):
    tool: str
    kind: str = Field(description="new, changed, gone or unusable")
    detail: str


class ServerReview(BaseModel):
    changes: list[DefinitionChange]
    fingerprint: str
    accepted: bool


class Trial(Value):
    arguments: dict[str, Any] = {}
    for_real: bool = Field(False, description="Otherwise a tool that changes something is only planned")
    idempotency_key: str = Field("", max_length=100, description="A test with the same one runs only once")


class Workshop:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._rpcs = WorkshopStub(channel)

    async def import_openapi(self, caller: Caller, document: bytes, options: ImportOptions) -> ImportReport:
        asked = pb.ImportOpenApiRequest(document=document, **options.model_dump())
        answer = await _ask(self._rpcs.ImportOpenApi, asked, caller.metadata(), _PATIENT_SECONDS)
        return view(ImportReport, answer)

    async def remove_import(self, caller: Caller, name: str) -> None:
        await _ask(self._rpcs.RemoveImport, pb.RemoveImportRequest(name=name), caller.metadata())

    async def review(self, caller: Caller, name: str, accept: str) -> ServerReview:
        asked = pb.ReviewServerRequest(server=name, accept=accept)
        answer = await _ask(self._rpcs.ReviewServer, asked, caller.metadata(), _PATIENT_SECONDS)
        return view(ServerReview, answer)

    async def test(self, caller: Caller, name: str, trial: Trial) -> ToolCall:
        arguments = json.dumps(trial.arguments)
        asked = pb.TestToolRequest(
            tool=name, arguments_json=arguments, **trial.model_dump(exclude={"arguments"})
        )
        return view(ToolCall, await _ask(self._rpcs.TestTool, asked, caller.metadata(), _PATIENT_SECONDS))
