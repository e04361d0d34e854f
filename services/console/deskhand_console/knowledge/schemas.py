from datetime import datetime
from typing import Any

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from deskhand.catalog.config.fields import Many
from deskhand.flow.audience import Audience
from deskhand.flow.labels import Label
from deskhand.values import Value


class Source(BaseModel):
    name: str
    audience: list[str]
    documents: int


class Document(Value):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # Ids often come from a database's integers.

    id: str
    title: str = ""
    text: str
    audience: Audience = Field((), description="Narrows the source's audience: a reader must be in both")
    metadata: dict[str, str] = Field({}, description="Facts to filter by, such as a product or a region")


class Documents(Value):
    documents: list[Document]


class File(Value):
    name: str = Field(max_length=255, description="The document's id. Its ending says how to read it.")
    content: Base64Bytes
    audience: Audience = Field((), description="Narrows the source's audience: a reader must be in both")


class StoredDocument(BaseModel):
    id: str
    title: str
    audience: list[str] = Field(description="Empty adds no limit to the source's")
    passages: int
    indexed: bool
    added_at: datetime


class WholeDocument(StoredDocument):
    text: str


class Indexed(BaseModel):
    indexed: int
    unchanged: int


class Reindexed(BaseModel):
    documents: int


class Search(Value):
    query: str
    sources: Many[str] | None = Field(None, description="By default, all that the caller may read")
    limit: int = Field(10, ge=1, le=100)


class Hit(BaseModel):
    """A document's best passage."""

    document_id: str
    source: str
    title: str
    text: str
    score: float
    source_audience: list[str]
    document_audience: list[str]
    label: Label | None = Field(description="For what an agent wrote or a scan mined: where it came from")
    facts: dict[str, Any]
    added_at: str


class Answer(BaseModel):
    answer: str | None = Field(description="Null if no model gave one that its passages support")
    references: list[Hit] = Field(description="Those that it cites, or without an answer the nearest")
