"""One start-up for all scenarios: the services, on a database and a Microsoft 365 that last as long."""

import itertools
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc

from deskhand.bus.memory import MemoryBus
from deskhand.db import open_database
from deskhand.db.migrate import migrate
from deskhand.models import ModelSettings
from deskhand.runtime import Runtime
from deskhand.settings import Settings
from deskhand_cli.folder import new_key
from deskhand_cli.host import SERVICES, host
from deskhand_cli.local.postgres import local_postgres
from deskhand_cli.process import load_settings
from deskhand_sandbox.microsoft import Microsoft365
from deskhand_sandbox.model import MODEL_NAME, ModelServer

# All that the environment has a say in. Any other setting could name a real server.
_FROM_ENVIRONMENT = {"embedding_folder"}


@dataclass(frozen=True)
class Stage:
    runtime: Runtime
    channel: grpc.aio.Channel
    m365: Microsoft365
    folder: Path
    # Unset with a real model.
    stand_in: ModelServer | None
    tenants: Iterator[str] = field(default_factory=lambda: (f"scenario-{n}" for n in itertools.count(1)))


def real_model() -> str | None:
    """The one that the environment names."""
    settings = _settings(with_model=True)
    return settings.model or settings.model_url


def _settings(*, with_model: bool, **own: Any) -> Settings:
    kept = _FROM_ENVIRONMENT | set(ModelSettings.model_fields if with_model else ())
    defaults = {name: it.default for name, it in Settings.model_fields.items() if name not in kept}
    return load_settings(**defaults | own)


@asynccontextmanager
async def open_stage(*, stand_in: bool) -> AsyncIterator[Stage]:
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="deskhand-test-")))
        url = await stack.enter_async_context(local_postgres(folder / "postgres", {"fsync": "off"}))
        async with open_database(url) as database:
            await migrate(database)
        m365, model = Microsoft365(), ModelServer() if stand_in else None
        sandbox_url = await stack.enter_async_context(m365.serve())
        own: dict[str, Any] = {"graph_url": sandbox_url, "login_url": sandbox_url}
        own |= {"database_url": url, "secret_keys": new_key(), "data": folder}
        own |= {"http_port": 0, "grpc_port": 0, "drain_seconds": 1}
        if model:
            own |= {
                "model": f"openai:{MODEL_NAME}",
                "model_url": await stack.enter_async_context(model.serve()),
            }
        settings = _settings(with_model=not model, **own)
        services = SERVICES.keys() - {"console"}
        hosted = await stack.enter_async_context(
            host(settings, services, MemoryBus(), own_url_is_public=True)
        )
        channel = await stack.enter_async_context(hosted.runtime.gateway_channel())
        yield Stage(hosted.runtime, channel, m365, folder, model)
