"""One run: a 2 KB mail and 8 tool schemas; the model searches, replies, then answers."""

import random
import string
from typing import Any

import orjson

RUN_CALLS = {"model": 3, "tool": 2}
# Gateways are measured on the search call alone.
GATEWAY_CALLS = {"model": 0, "tool": 1}
SEARCH = {"text": "returns policy"}
MODEL = "stub"
SLOW_TURN_SECONDS = 2
FINAL_ANSWER = "done"
INSTRUCTIONS = "You answer a support mailbox. Look up the facts, reply to the sender, and then say done."


def filler(length: int) -> str:
    """The same made-up words on every call. Unlike repeated text, PostgreSQL cannot compress them away."""
    chance = random.Random(length)
    words = ("".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(length))
    return " ".join(words)[: length - 1] + "."


MAIL = filler(2048)
TOOL_NAMES = ("search", "reply", "forward", "label", "archive", "read_thread", "open_ticket", "escalate")
TOOL_PARAMETERS: dict[str, Any] = {
    "type": "object",
    "properties": {
        "text": {"type": "string", "description": "The words that the tool works on."},
        "limit": {"type": "integer", "description": "How many items, at most."},
        "tags": {"type": "array", "items": {"type": "string"}, "description": "Only items with these."},
    },
    "required": ["text"],
}
TOOLS: list[dict[str, Any]] = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"Carries out {name} in the support mailbox, and answers with a JSON object.",
            "parameters": TOOL_PARAMETERS,
        },
    }
    for name in TOOL_NAMES
]


def verdict_on(answer: bytes) -> str:
    """FINAL_ANSWER if a JSON-RPC answer to tools/call holds the search's results."""
    content = orjson.loads(answer).get("result", {}).get("content")
    return FINAL_ANSWER if content and '"results"' in content[0]["text"] else answer.decode()
