"""Files from a direct caller. A run cannot write bytes, in which the gateway could not find its links."""

import base64
from typing import Annotated

from pydantic import Field

from deskhand.catalog.config.fields import Effect, Many
from deskhand.errors import Invalid
from deskhand.flow.labels import Label
from deskhand_gateway.tools.files import store
from deskhand_gateway.tools.files.file import check_size, file_name
from deskhand_gateway.tools.files.reading import PART_BYTES
from deskhand_gateway.tools.tool import Arguments, BuiltIn, Plan, Result, Use


class UploadArguments(Arguments):
    name: str = Field(pattern=r"\S", max_length=255, description="With its ending, as in report.pdf.")
    base64: str = Field("", description=f"The content, of up to {PART_BYTES:,} bytes.")
    parts: Annotated[Many[str], Field(max_length=100)] = Field(
        (), description="For a larger file: the `file` of earlier uploads, which go before this content."
    )


class Upload(BuiltIn[UploadArguments, Plan]):
    name = "files.upload"
    description = "Store a file, to attach it or to convert it to PDF. Not for agents' runs."
    arguments = UploadArguments
    effect = Effect.REVERSIBLE
    contained = True

    async def plan(self, use: Use, arguments: UploadArguments) -> Plan:
        if not use.direct:
            raise Invalid("A run cannot upload files. It can make one with pdf_documents.")
        if not (_decode(arguments.base64) or arguments.parts):
            raise Invalid("base64: the file is empty")
        return Plan(summary=f"Store the file {file_name(arguments.name)}")

    async def run(self, use: Use, arguments: UploadArguments, plan: Plan) -> Result:
        content, label = bytearray(), Label()
        for reference in arguments.parts:
            part = await store.find(self.runtime.database, use, reference.strip())
            content += part.content
            label &= part.label
            check_size(len(content), "The file")
        content += _decode(arguments.base64)
        return await store.keep(self.runtime.database, use, arguments.name, bytes(content), label)

    async def recover(self, use: Use) -> Result | None:
        return None  # Another attempt stores it under the same id.


def _decode(text: str) -> bytes:
    """Also from a data URL, from lines, without padding, or in the URL-safe alphabet."""
    bare = "".join(text.rpartition(";base64,")[2].split()).rstrip("=")
    try:
        return base64.b64decode(bare + "=" * (-len(bare) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise Invalid("base64: this is not base64") from None
