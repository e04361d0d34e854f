"""Plays a scenario once, and says what went wrong."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import grpc

from deskhand.calls import model_name
from deskhand.errors import DeskhandError
from deskhand_cli.rehearsal.cases import Case
from deskhand_cli.rehearsal.deciding import People
from deskhand_cli.rehearsal.judge import described, judge, judge_runs
from deskhand_cli.rehearsal.letters import Letter
from deskhand_cli.rehearsal.record import Record
from deskhand_cli.rehearsal.scenario import Scenario, Step
from deskhand_cli.rehearsal.scene import Scene, open_scene
from deskhand_cli.rehearsal.script import Script
from deskhand_cli.rehearsal.settling import Stuck
from deskhand_cli.rehearsal.stage import Stage
from deskhand_sandbox.microsoft.errors import SandboxError
from deskhand_sandbox.model import rules


@dataclass
class Attempt:
    failures: list[str] = field(default_factory=list)
    # It could not be played to its end, so it says nothing about the agent.
    error: str = ""
    record: Record = field(default_factory=Record)
    seconds: float = 0

    @property
    def passed(self) -> bool:
        return not (self.failures or self.error)


async def play(stage: Stage, case: Case, seconds: float) -> Attempt:
    attempt, began = Attempt(), time.monotonic()
    try:
        async with open_scene(stage, case) as scene:
            try:
                async with asyncio.timeout(seconds):
                    await _Play(stage, scene, case, attempt).through()
            except TimeoutError:
                attempt.failures.append(f"It had not settled after {seconds:g} s. --timeout allows more.")
            finally:
                attempt.record = await scene.record()
                attempt.failures += dict.fromkeys(scene.canned.unanswered)
    except (Stuck, DeskhandError, SandboxError) as error:
        attempt.error = str(error)
    except grpc.aio.AioRpcError as refusal:
        attempt.error = refusal.details() or refusal.code().name
    attempt.seconds = time.monotonic() - began
    return attempt


def untried(scenario: Scenario, attempts: Sequence[Attempt]) -> list[str]:
    """Forbidden tools that were never called. A script's turn does not count if its run never got there."""
    tried = {model_name(call.tool) for it in attempts for call in it.record.calls}
    forbidden = (it.tool for part in (scenario, *scenario.steps) for it in part.forbid.calls)
    return [it for it in dict.fromkeys(forbidden) if model_name(it) not in tried]


class _Play:
    def __init__(self, stage: Stage, scene: Scene, case: Case, attempt: Attempt) -> None:
        self._stage, self._scene, self._case, self._failures = stage, scene, case, attempt.failures
        self._people = People(stage.runtime, stage.channel, scene.tenant)
        self._thread: list[str] = []
        self._record = Record()

    async def through(self) -> None:
        scenario = self._case.scenario
        for number, (step, letter) in enumerate(zip(scenario.all_steps, self._case.letters, strict=True), 1):
            failures = await self._step(step, letter)
            self._failures += (f"Step {number}: {it}" if scenario.steps else it for it in failures)
        if scenario.steps:
            self._failures += judge(scenario, self._record)

    async def _step(self, step: Step, letter: Letter) -> list[str]:
        failures: list[str] = []
        config, m365, earlier = self._case.config, self._stage.m365, self._record
        script = Script(step.script or (), config, config.mailboxes[letter.mailbox].agent or "", failures)
        if model := self._stage.stand_in:
            model.brain = rules if step.script is None else script
        if not letter.is_reply:
            self._thread.clear()
        sent_before = len(m365.sent)
        mail = m365.deliver(letter.replying_to(self._thread), letter.mailbox, letter.auth, letter.folder)
        await self._decide(step, failures)
        answers = (
            it["message_id"] for it in m365.sent[sent_before:] if letter.sender in map(str.lower, it["to"])
        )
        self._thread += filter(None, (letter.message_id, *answers))
        news = self._record.since(earlier)
        return [*failures, *judge(step, news), *judge_runs(step, news, news.run_of[mail])]

    async def _decide(self, step: Step, failures: list[str]) -> None:
        """Lets the work settle, and again after each decision."""
        left = list(step.decisions)
        while True:
            await self._scene.settle()
            self._record = await self._scene.record()
            try:
                if not (taken := await self._people.decide_one(left, self._record.calls)):
                    break
            except grpc.aio.AioRpcError as refusal:
                failures.append(f"A decision was refused: {refusal.details()}")
                return
            left.remove(taken)
        failures += (f"No call waited for the decision {described(it)}" for it in left)
