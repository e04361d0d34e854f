"""Which sources a tenant has, and which of them a reader may search."""

from collections.abc import Sequence, Set

from deskhand.catalog.tenant import Tenant
from deskhand.entries import source_name
from deskhand.errors import NotFound
from deskhand.flow.audience import admits
from deskhand_knowledge.index.base import Scope


def scope_of(tenant: Tenant, known: Set[str], asked: Sequence[str], keys: frozenset[str] | None) -> Scope:
    sources = {source_name(typed, known) for typed in asked} or known
    if keys is not None:
        # To a reader, a source that is closed looks like one that does not exist.
        sources = {name for name in sources if admits(tenant.source_audience(name), keys)}
    elif unknown := sources - known:
        raise NotFound(f"There is no knowledge source {min(unknown)!r}.")
    return Scope(tenant.name, frozenset(sources), keys)
