"""The demo's stand-in for a model. It is no language model: it searches, quotes what it found, and stops."""

import re
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson

from deskhand_sandbox.model.conversation import Call, Conversation, Result
from deskhand_sandbox.model.excerpts import best_excerpts

MODEL_NAME = "rule-based-stand-in"
SEARCH, REPLY, COMPLETE = "knowledge_base_search", "mailbox_messages_reply_me", "complete"
REFUND, GAP, TICKET = "refund", "report_knowledge_gap", "tickets_create"
_ORDER = re.compile(r"\border\W{1,3}(\d{3,12})\b", re.IGNORECASE)
_MAX_QUERY_LENGTH = 1000
_NOTHING = "I found nothing relevant to your question in the knowledge base."
_SIGNATURE = "This reply was put together by a rule-based stand-in, not by a language model."


@dataclass(frozen=True)
class _Mail:
    question: str
    cannot_reply: str | None


def rules(conversation: Conversation) -> list[Call] | str:
    mails = [_read_mail(text) for text in conversation.mails]
    if not mails:
        return _complete(conversation, "There is no mail to answer.")
    newest = len(mails) - 1
    if conversation.mails[newest].startswith("Chat: "):
        return _chat(conversation, mails[newest].question)
    if reason := mails[newest].cannot_reply:
        return _complete(conversation, f"Cannot reply: {reason}")
    replies = [result for result in conversation.results if result.name == REPLY]
    if replies and replies[-1].mail == newest:
        error = _fields(replies[-1]).get("error")
        return _complete(conversation, f"The reply was refused: {error}" if error else "Replied to the mail.")
    if REPLY not in conversation.tools:
        return _complete(conversation, "Cannot reply: this agent has no tool for it.")

    # One reply covers every mail since the last reply that went out.
    answered = max((reply.mail for reply in replies if "error" not in _fields(reply)), default=-1)
    question = "\n".join(mail.question for mail in mails[answered + 1 :]).strip()
    if REFUND in conversation.tools and REFUND in question.lower() and (order := _ORDER.search(question)):
        refunds = [it for it in conversation.results if it.name == REFUND and it.mail > answered]
        # One that newer mail cut short is asked for again.
        if not refunds or (refunds[-1].mail < newest and "error" in _fields(refunds[-1])):
            return [Call(REFUND, {"order": order[1], "reason": mails[newest].question.split("\n")[-1][:200]})]
        return _reply(_refund_outcome(order[1], _fields(refunds[-1])))
    searches = [result for result in conversation.results if result.name == SEARCH and result.mail > answered]
    if question and SEARCH in conversation.tools and not (searches and searches[-1].mail == newest):
        share = _MAX_QUERY_LENGTH // (newest - answered)
        query = "\n".join(mail.question[:share] for mail in mails[answered + 1 :])
        return [Call(SEARCH, {"query": query.strip()[:_MAX_QUERY_LENGTH]})]
    answer = _answer(question, searches)
    handed_over = any(it.name in (GAP, TICKET) and it.mail > answered for it in conversation.results)
    if answer == _NOTHING and question and not handed_over and (calls := _hand_over(conversation, question)):
        return calls
    return _reply(answer)


def _chat(conversation: Conversation, question: str) -> list[Call] | str:
    """There is no mail to reply to, so its last words are the answer."""
    searches = [result for result in conversation.results if result.name == SEARCH]
    if SEARCH in conversation.tools and not searches:
        return [Call(SEARCH, {"query": question[:_MAX_QUERY_LENGTH]})]
    return _complete(conversation, f"{_answer(question, searches)}\n\n{_SIGNATURE}")


def _hand_over(conversation: Conversation, question: str) -> list[Call]:
    calls = [
        Call(GAP, {"question": question.split("\n")[-1][:200]}),
        Call(TICKET, {"subject": question.split("\n")[0][:150], "description": question[:_MAX_QUERY_LENGTH]}),
    ]
    return [call for call in calls if call.name in conversation.tools]


def _reply(text: str) -> list[Call]:
    return [Call(REPLY, {"body": f"Hello,\n\n{text}\n\n{_SIGNATURE}"})]


def _refund_outcome(order: str, refund: dict[str, Any]) -> str:
    if "reference" not in refund:
        return f"I could not refund order {order}."
    return f"Order {refund.get('order', order)} has been refunded. The reference is {refund['reference']}."


def _read_mail(text: str) -> _Mail:
    head, _, body = text.partition("\n\n")
    headers = {name: value.strip() for name, _, value in (line.partition(":") for line in head.split("\n"))}
    new_text = f"\n{body}".partition("\n--- quoted history ---")[0].strip()
    return _Mail(f"{headers.get('Subject', '')}\n{new_text}".strip(), headers.get("Cannot reply"))


def _answer(question: str, searches: list[Result]) -> str:
    found = _fields(searches[-1]) if searches else {}
    if "error" in found:
        return "I could not search the knowledge base, so I cannot answer your question."
    excerpts = best_excerpts(question, found.get("references", []))
    if not excerpts:
        return _NOTHING
    return "\n\n".join(
        f'From "{title}":\n\n> {" ".join(excerpt.sentence for excerpt in group)}'
        for title, group in groupby(excerpts, lambda excerpt: excerpt.title)
    )


def _fields(result: Result) -> dict[str, Any]:
    try:
        fields = orjson.loads(result.text)
    except orjson.JSONDecodeError:
        return {}
    return fields if isinstance(fields, dict) else {}


def _complete(conversation: Conversation, reason: str) -> list[Call] | str:
    return [Call(COMPLETE, {"reason": reason})] if COMPLETE in conversation.tools else reason
