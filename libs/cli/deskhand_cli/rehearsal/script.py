"""The stand-in model's brain: it takes a scenario's turns, and reads no instructions."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import orjson

from deskhand.calls import COMPLETE, model_name
from deskhand.catalog.config import Config
from deskhand.errors import Invalid
from deskhand.expressions import fill
from deskhand_cli.rehearsal.scenario import Turn
from deskhand_sandbox.model import Call, Conversation


class Script:
    def __init__(self, turns: Sequence[Turn], config: Config, agent: str, faults: list[str]) -> None:
        self._turns = [(number, it.by or agent, it) for number, it in enumerate(turns, 1)]
        self._faults = faults
        self._instructions: Mapping[str, str] = {it: each.instructions for it, each in config.agents.items()}
        self._prompts = set(config.prompts)
        if unknown := {by for _, by, _ in self._turns} - {*config.agents, *config.prompts}:
            raise Invalid(f"script: there is no agent or prompt tool {min(unknown)}.")

    def __call__(self, conversation: Conversation) -> list[Call] | str:
        askers = self._askers(conversation)
        if not (found := next((it for it in self._turns if it[1] in askers), None)):
            return _ending(conversation)
        self._turns.remove(found)
        number, _, turn = found
        results = [_parsed(it.text) for it in conversation.results]
        variables = {"results": results, "last": results[-1] if results else None}
        try:
            if turn.say:
                return turn.say.render(variables)
            return [Call(model_name(name), fill(it or {}, variables)) for name, it in turn.calls.items()]
        except Invalid as error:
            self._faults.append(f"Turn {number} of the script could not be taken: {error}")
            self._turns.clear()
            return _ending(conversation)

    def _askers(self, conversation: Conversation) -> set[str]:
        """Agents are told apart by their instructions. Any other request is a prompt tool's."""
        fitting = {it: text for it, text in self._instructions.items() if text in conversation.instructions}
        longest = max(map(len, fitting.values()), default=0)
        return {it for it, text in fitting.items() if len(text) == longest} or self._prompts


def _ending(conversation: Conversation) -> list[Call] | str:
    reason = "The script has no more turns."
    return [Call(COMPLETE, {"reason": reason})] if COMPLETE in conversation.tools else reason


def _parsed(text: str) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    return text
