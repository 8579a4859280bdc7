"""What the person who is offered a warm transfer is told."""

import asyncio
import logging
import re
from textwrap import shorten

from ringfence.api.actions import Transfer
from ringfence.api.messages import text_of
from ringfence.turns.history import Exchange
from ringfence.turns.processing import Withheld
from ringfence.turns.session import Session

log = logging.getLogger("ringfence")
QUOTE_WORDS, QUOTE_CHARS = 3, 160  # fewer words are an answer, such as "yes" or an account number, and no reason


async def briefing_text(session: Session, transfer: Transfer) -> str:
    """In the agent's first language. An empty phrase leaves out what it would introduce."""
    phrases, phone = session.languages.phrases(session.languages.first), session.party.phone or ""
    number = await asyncio.to_thread(_in_groups, phone.removeprefix("tel:")) if phrases.briefing_number else ""
    who = number and f"{phrases.briefing_number} {number}"
    is_quote = transfer.briefing is None
    why = transfer.briefing or (_quote(session.lasting_exchanges) if is_quote and phrases.briefing_quote else "")
    try:
        why = await session.actions.postprocessed(why, by_model=transfer.is_models_choice and not is_quote)
    except Withheld as withheld:
        log.error("call %s: %r failed, so the briefing gives no reason", session.party.call_id, withheld.name)
        why = ""
    why = f"{phrases.briefing_quote} {why}" if why and is_quote else why
    return " ".join(map(_as_sentence, filter(None, (phrases.briefing, who, why, phrases.briefing_accept))))


def _in_groups(phone: str) -> str:
    """As its own country writes it, so that the voice pauses in the right places. A peer may give any text."""
    import phonenumbers  # which is slow, the first time

    try:
        is_number = re.fullmatch(r"\+?[0-9]{2,15}", phone)
        style = phonenumbers.PhoneNumberFormat.INTERNATIONAL
        return phonenumbers.format_number(phonenumbers.parse(phone), style) if is_number else ""
    except phonenumbers.NumberParseException:  # such as an extension
        return phone


def _quote(exchanges: list[Exchange]) -> str:
    """The first and the last thing that the caller said, of those that the model may be given."""
    said = [text_of(each.asked) for each in exchanges]
    said = [text for text in said if sum(any(map(str.isalpha, word)) for word in text.split()) >= QUOTE_WORDS]
    quotes = (shorten(text, QUOTE_CHARS, placeholder="") for text in dict.fromkeys(said[:1] + said[-1:]))
    return " ".join(map(_as_sentence, filter(None, quotes)))


def _as_sentence(text: str) -> str:
    return f"{text}." if text[-1].isalnum() else text
