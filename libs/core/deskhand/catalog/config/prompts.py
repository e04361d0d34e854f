"""Prompt tools: a template, one model call and a typed result."""

from typing import Self

from pydantic import Field, model_validator

from deskhand.catalog.config.fields import Many, Name, Section
from deskhand.catalog.config.own_tools import Document
from deskhand.expressions import Template, check_variables


class PromptKnowledge(Section):
    query: Template
    # By default all that the requester may read.
    sources: Many[Name] = ()
    limit: int = Field(5, ge=1, le=20)


class Prompt(Section):
    description: str = Field(pattern=r"\S")
    # JSON Schema, or the simplified format.
    input_schema: Document = {}
    # How the model is to work. Inputs are never put into this.
    instructions: str = Field("", max_length=100_000)
    template: Template
    knowledge: PromptKnowledge | None = None
    # Without one the result is {"text": ...}.
    output_schema: Document | None = None

    @property
    def templates(self) -> dict[str, Template]:
        """By field."""
        return {"template": self.template} | (
            {"knowledge.query": self.knowledge.query} if self.knowledge else {}
        )

    @model_validator(mode="after")
    def _templates_hold(self) -> Self:
        for field, template in self.templates.items():
            if not template.strip():
                raise ValueError(f"{field}: it is empty")
            check_variables(template.paths, ["inputs"], field)
        return self
