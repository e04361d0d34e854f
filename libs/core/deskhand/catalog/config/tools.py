"""Settings of a tool for every agent, and definitions of an operator's own."""

from typing import Literal, Self

from pydantic import model_validator

from deskhand.catalog.config.connections import Secret
from deskhand.catalog.config.fields import Approval, Many, Name
from deskhand.catalog.config.inputs import Usage
from deskhand.catalog.config.own_tools import Document, HttpTool
from deskhand.catalog.config.people import FailurePolicy, Urgency
from deskhand.catalog.config.sql import SqlTool


class ToolSettings(Usage):
    active: bool = True
    display_name: str = ""
    # In place of the tool's own.
    description: str = ""
    # When and how to use it. A model reads it after the description.
    prompt: str = ""
    # Has the model's provider enforce the schema. Unset follows the tool's type.
    strict: bool | None = None
    approval: Approval | None = None
    # Holds it in a run that nobody is watching.
    approval_in_background: bool = False
    # Chooses the escalation chain of its approvals.
    urgency: Urgency = "normal"
    on_failure: FailurePolicy | None = None
    required_permissions: Many[str] = ()
    sources: Many[Name] | None = None
    admin_tags: Many[str] = ()
    # Whose sign-in its connection uses: the one that an administrator made, or the requester's own.
    credentials: Literal["author", "user"] = "author"
    # Defines a tool of your own: in full, or as an instance of a type.
    http: HttpTool | None = None
    type: Name | None = None
    additional_info: Document = {}
    secret_key: Secret | None = None
    input_schema: Document | None = None

    @model_validator(mode="after")
    def _defined_once(self) -> Self:
        if self.http and self.type:
            raise ValueError("give http or type, not both")
        if not self.type and (self.additional_info or self.secret_key):
            raise ValueError("additional_info and secret_key fill in a type, so give one")
        if self.input_schema is not None and not (self.type or (self.http and not self.http.parameters)):
            raise ValueError("input_schema is for a tool with a type, or with http and no http.parameters")
        return self

    sql: SqlTool | None = None
