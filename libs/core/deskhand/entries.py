"""An entry is a document that a run wrote. It keeps that run's label, and facts to filter by."""

from collections.abc import Sequence, Set
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from deskhand.catalog.config import Config
from deskhand.catalog.config.fields import Name
from deskhand.errors import Invalid
from deskhand.flow.audience import ORGANIZATION
from deskhand.flow.labels import Label, Source
from deskhand.flow.links import links_in

# Sources that no operator can name, and that no search of documents covers.
RESERVED = "~"
ORGANIZATION_MEMORY, PERSON_MEMORY = "~organization-memory", "~person-memory"
ARTIFACTS, HISTORY, GAPS = "~artifacts", "~history", "~gaps"
MINED_PREFIX = "mail-"
NOT_FOUND = "Not found."
LONGEST_MEMORY = 2000
MemoryCategory = Literal["policy", "guideline", "fact", "rule", "temporary"]
NoteCategory = Literal["preference", "project", "personal", "history", "other"]
IMPORTANCE = {"low": 25, "normal": 50, "high": 75, "critical": 100}
RECEIPT = "SELECT outcome, subject AS id, detail, label_json FROM knowledge.receipts WHERE id = $1"
UNEXPIRED = "(expires_at IS NULL OR expires_at > now())"
_NAME: TypeAdapter[str] = TypeAdapter(Name)


def folded(text: str) -> str:
    """A key, tag or keyword, as it is stored and compared."""
    if not (word := " ".join(text.split()).casefold()):
        raise ValueError("it is blank")
    return word


def source_name(typed: str, known: Set[str]) -> str:
    """`HR` means `hr`, if that exists. As a new source it would have the default audience instead."""
    try:
        name = _NAME.validate_python(typed.strip())
    except ValidationError:
        rule = "up to 63 letters, digits, dots, dashes and underscores, beginning with a letter or digit"
        raise Invalid(f"{typed[:80]!r} cannot name a source. Use {rule}.") from None
    return name if name in known else min((it for it in known if it.lower() == name.lower()), default=name)


def recalled(config: Config) -> list[str]:
    """The kinds of memory that runs are told."""
    recall = config.knowledge.recall
    tools = {"organization_memory": ORGANIZATION_MEMORY, "person_memory": PERSON_MEMORY}
    if not config.features.get("organization_memory", True) or (
        config.plan is not None and "organization_memory" not in config.plan
    ):
        del tools["organization_memory"]
    assigned = {name for agent in config.agents.values() for name in agent.assigned}
    return [it for name, it in tools.items() if (name in assigned if recall is None else recall)]


def memory_limit(contact: str | None) -> Source:
    """The widest audience of a memory."""
    return Source(name="a memory", readers=frozenset(filter(None, (ORGANIZATION, contact))))


def readable_with(keys: str) -> str:
    """SQL over knowledge.documents, given the placeholder of a reader's keys."""
    held = f"({keys}::text[] || '{{public}}')"
    return f"""((audience = '{{}}' OR audience && {held}) AND NOT EXISTS (
        SELECT FROM jsonb_array_elements(further_audiences) AS readers WHERE NOT readers ?| {held}))"""


def kept(label: Label, text: str) -> Label:
    """What is stored with a text. Being copied in on a thread later must not open it up, and a link
    that the model made up must not come back as one that stood in a document.
    """
    sources = (Source(name=it.name, readers=it.readers) for it in label.sources)
    return Label.of(*sources, outside=label.outside, links=label.links & links_in(text))


def narrowest(label: Label) -> Label:
    """Admits the same readers, without the sources that add no limit. Those name people, and an erasure
    takes every run whose label names its person.
    """
    needed = (it for it in label.sources if not any(other.readers < it.readers for other in label.sources))
    return Label.of(*needed, outside=label.outside, links=label.links)


def audiences_of(label: Label) -> Sequence[list[str]]:
    """A reader must be in each. The smallest is first, and those that add no limit are left out."""
    needed = {source.readers for source in narrowest(label).sources}
    # To a row, an empty audience means no limit.
    return sorted((sorted(readers) or ["nobody"] for readers in needed), key=lambda it: (len(it), it))
