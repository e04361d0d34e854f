"""Tools that the client which started a run carries out."""

from pydantic import Field

from deskhand.catalog.config.fields import Effect, Section
from deskhand.catalog.config.own_tools import Document


class ClientTool(Section):
    description: str = Field(pattern=r"\S")
    # JSON Schema, or the simplified format.
    input_schema: Document = {}
    # Without one the result is any JSON object.
    output_schema: Document | None = None
    # Anything but a read is an external write.
    effect: Effect = Effect.REVERSIBLE
    timeout_seconds: float = Field(300, gt=0, le=7 * 86400)
    # The result holds nothing that was written outside the organization.
    trusted: bool = False
