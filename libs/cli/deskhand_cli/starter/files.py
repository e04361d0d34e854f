"""The files that a new project starts with."""

import json
import re
from pathlib import Path

from deskhand.errors import Conflict, Invalid
from deskhand.flow.audience import domain_of, parse_address
from deskhand_cli.starter.schemas import MODELS, schema_of

AGENTS = Path(__file__).with_name("agents")
_DOMAIN, _TENANT = "acme.example", "tenant: acme\n"


def schema_text(kind: str) -> str:
    return json.dumps(schema_of(kind), indent=2)


def starter_files(agent: str, domain: str) -> dict[str, str]:
    """Their text by their path."""
    try:
        domain = domain_of(parse_address(f"someone@{domain.strip().removeprefix('@')}"))
    except ValueError:
        raise Invalid("--domain takes the domain of your mail addresses, such as example.com.") from None
    tenant = re.sub(r"[^a-z0-9]+", "-", domain.partition(".")[0]).strip("-")[:63] or "default"

    def adapted(name: str, schema: str) -> str:
        text = (AGENTS / agent / name).read_text("utf-8").replace(_DOMAIN, domain)
        return f"# yaml-language-server: $schema={schema}\n" + text.replace(_TENANT, f'tenant: "{tenant}"\n')

    return {
        "deskhand.yaml": adapted("deskhand.yaml", ".schemas/configuration.json"),
        f"tests/{agent}.test.yaml": adapted("first.test.yaml", "../.schemas/scenarios.json"),
        **{f".schemas/{kind}.json": f"{schema_text(kind)}\n" for kind in MODELS},
    }


def write_new(folder: Path, files: dict[str, str]) -> None:
    if taken := [str(path) for name in files if (path := folder / name).exists() or path.is_symlink()]:
        raise Conflict(f"Nothing was written, since init never overwrites: {', '.join(taken)}.")
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)
