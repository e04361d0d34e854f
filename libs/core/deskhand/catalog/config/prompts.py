"""Prompt tools: a template, one model call and a typed result."""

from pydantic import Field

from deskhand.catalog.config.fields import Many, Name, Section
from deskhand.catalog.config.own_tools import Document


class PromptKnowledge(Section):
    # A template over the inputs.
    query: str = Field(pattern=r"\S", max_length=2000)
    # By default all that the requester may read.
    sources: Many[Name] = ()
    limit: int = Field(5, ge=1, le=20)


class Prompt(Section):
    description: str = Field(pattern=r"\S")
    # JSON Schema, or the simplified format.
    input_schema: Document = {}
    # How the model is to work. Inputs are never put into this.
    instructions: str = Field("", max_length=100_000)
    template: str = Field(pattern=r"\S", max_length=100_000)
    knowledge: PromptKnowledge | None = None
    # Without one the result is {"text": ...}.
    output_schema: Document | None = None
