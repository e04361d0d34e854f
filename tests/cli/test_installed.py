"""The demo, installed where the checkout cannot be imported."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli.running import running

ROOT = Path(__file__).parents[2]
UV = ROOT / "tools" / "uv"


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def from_wheel(folder):
    run(UV, "build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def from_git(folder):
    """A repository of the working tree, so that uncommitted changes are tested too."""
    shutil.copytree(
        ROOT,
        folder,
        ignore=shutil.ignore_patterns(".git", ".venv", ".tools", ".deskhand", "build", "*_cache"),
    )
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    identity = ("-c", "user.name=Test", "-c", "user.email=test@acme.example", "-c", "commit.gpgsign=false")
    run("git", *identity, "commit", "--message=Copy", cwd=folder)
    return f"git+{folder.as_uri()}"


def install(source, folder):
    run(UV, "venv", "--python", sys.executable, folder / "venv")
    pins = ("--constraint", ROOT / "requirements.txt")
    run(UV, "pip", "install", "--python", folder / "venv", *pins, source(folder / "source"))
    shutil.rmtree(folder / "source")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", [from_wheel, from_git])
async def test_the_installed_demo_answers_its_customer(source, tmp_path):
    await asyncio.to_thread(install, source, tmp_path)
    async with running("up", "--demo", "--port", 0, program=tmp_path / "venv/bin/deskhand") as demo:
        await demo.prints("Ctrl-C stops it.")
        await demo.prints("The run completed")
        [reply] = await demo.sent(tmp_path / ".deskhand")
        assert "within 30 days" in reply["body"]
        assert await demo.stop() == 0
    await asyncio.to_thread(run, tmp_path / "venv/bin/deskhand", "init", tmp_path / "project")
    shutil.rmtree(tmp_path / "venv")
