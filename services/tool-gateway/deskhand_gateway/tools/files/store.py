"""Files that calls make. Each keeps the label of the run that made it, and only its maker may use it."""

from deskhand.db import Database
from deskhand.errors import NotFound
from deskhand.flow.labels import Label
from deskhand.ids import parse_id
from deskhand_gateway.tools.files.file import File, check_size, file_name
from deskhand_gateway.tools.tool import Result, Use

STORED = "file:"
_KEPT_DAYS = 30

_KEEP = f"""
WITH expired AS (DELETE FROM gateway.files WHERE stored_at < now() - interval '{_KEPT_DAYS} days')
INSERT INTO gateway.files VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING
"""
_FIND = "SELECT name, content, label FROM gateway.files WHERE id = $1 AND tenant = $2 AND keeper = $3"


def _keeper(use: Use) -> str:
    return use.context.requester.address if use.direct else use.run_id


async def keep(database: Database, use: Use, name: str, content: bytes, made_from: Label) -> Result:
    """Under the call's id, so that a second attempt changes nothing."""
    check_size(len(content), "The file")
    name, label = file_name(name), use.context.label & made_from
    await database.pool.execute(_KEEP, use.call_id, use.tenant.name, _keeper(use), name, label, content)
    return Result({"file": STORED + use.call_id, "name": name, "size": len(content)}, made_from)


async def find(database: Database, use: Use, reference: str) -> File:
    file_id = parse_id(reference.removeprefix(STORED), "file")
    if not (row := await database.pool.fetchrow(_FIND, file_id, use.tenant.name, _keeper(use))):
        raise NotFound(f"There is no {reference}. A file is kept for its maker alone, for {_KEPT_DAYS} days.")
    return File(STORED + file_id, row["name"], row["content"], Label.model_validate(row["label"]))
