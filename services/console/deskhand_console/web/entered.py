"""What someone typed in a form, as the values that operations take."""

import re
from collections.abc import Collection, Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from deskhand.errors import Invalid
from deskhand.values import describe_errors

_Model = TypeVar("_Model", bound=BaseModel)


def entered(kind: type[_Model], form: Mapping[str, object], lists: Collection[str] = ()) -> _Model:
    """A blank field takes its default. Those in `lists` are split at commas, semicolons and line ends."""
    values = {name: form[name] for name in kind.model_fields if str(form.get(name, "")).strip()}
    for name, value in values.items():
        if isinstance(value, str):
            parts = [it.strip() for it in re.split("[,;\n]", value) if it.strip()]
            values[name] = parts if name in lists else value.strip()
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise Invalid(describe_errors(error.errors())) from None
