from pathlib import PurePosixPath
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from deskhand.apart import apart
from deskhand.catalog.config.fields import Effect
from deskhand.errors import Invalid
from deskhand.expressions import Variables, as_card_text, fill
from deskhand.flow.labels import Label
from deskhand_gateway.tools.addressed import known_links
from deskhand_gateway.tools.files import store
from deskhand_gateway.tools.files.attachments import find_file
from deskhand_gateway.tools.files.file import file_name
from deskhand_gateway.tools.files.reading import OnMail
from deskhand_gateway.tools.mailbox import html
from deskhand_gateway.tools.tool import BuiltIn, Plan, Result, ToolFailed, Use

_OFFICE = (".docx", ".pptx", ".xlsx", ".xlsm", ".xls", ".ods", ".csv")
_FROM_HTML = f"{__package__}.typesetting:from_html"
_FROM_OFFICE = f"{__package__}.office:to_pdf"
_PAPERS = {"a4": "a4", "letter": "us-letter"}


class PdfArguments(OnMail):
    markdown: str = Field("", max_length=200_000, description="The document's text.")
    file: str = Field(
        "", max_length=2000, description="Or an Office file: its name on the mail, or its `file`."
    )
    name: str = Field("", max_length=255, description="The PDF's name.")
    paper: Literal["a4", "letter"] = "a4"

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.markdown.strip()) == bool(self.file.strip()):
            raise ValueError("give either markdown or file")
        return self


class PdfDocuments(BuiltIn[PdfArguments, Plan]):
    name = "pdf_documents"
    description = (
        "Make a PDF from markdown, or from a Word, Excel or PowerPoint file. "
        "To send it, give its `file` in a mail's attachments."
    )
    arguments = PdfArguments
    effect = Effect.REVERSIBLE
    contained = True
    # Only to convert an attachment, so it is not badged without the mail application.
    graph_roles = ("Mail.Read",)

    def filled(self, name: str, shape: Any, variables: Variables) -> Any:
        # As in a card, its Markdown holds no HTML.
        return fill(shape, variables, as_card_text if name == "markdown" else str)

    async def plan(self, use: Use, arguments: PdfArguments) -> Plan:
        return Plan(summary="Make a PDF, which stays with its maker until it is attached")

    async def run(self, use: Use, arguments: PdfArguments, plan: Plan) -> Result:
        known, paper = known_links(use), _PAPERS[arguments.paper]
        named = arguments.name.strip().removesuffix(".pdf").removesuffix(".PDF")
        title = named and html.plain(file_name(named), known)
        if arguments.markdown.strip():
            title, label = title or "Document", Label()
            page = html.render_markdown(arguments.markdown, known).html
            content = await apart(_FROM_HTML, page.encode(), title, paper)
        else:
            file = await find_file(self.runtime, use, arguments.file, arguments.message_id)
            title, label = title or PurePosixPath(file.name).stem, file.label
            try:
                if file.suffix not in _OFFICE:
                    raise Invalid(f"Only {', '.join(_OFFICE)} files can be converted.")
                content = await apart(_FROM_OFFICE, file.content, file.suffix, title, paper)
            except Invalid as refusal:
                raise ToolFailed(f"{file.name}: {refusal}", label) from None
        return await store.keep(self.runtime.database, use, f"{title}.pdf", content, label)

    async def recover(self, use: Use) -> Result | None:
        return None  # Another attempt stores it under the same id.
