"""What a session learns when a transfer fails, and how another process takes it up if the caller comes back there."""

import json
from typing import Any

from ..api.actions import TransferFailure
from ..api.messages import TextMessage
from ..workers.wire import encode
from .history import Exchange
from .session import Session

CAUSES = {
    "busy": "the line was busy",
    "no_answer": "nobody answered",
    "declined": "the person who answered did not take the call",
    "failed": "it could not be made",
}


def note_failed_transfer(session: Session, failure: TransferFailure) -> None:
    """Or the model would go by its own last words, that it is putting the caller through."""
    session.jobs.failed_transfer = failure
    session.history.note = (
        f"The latest transfer of this call failed: {CAUSES[failure]}. The caller has been told, and is still with you."
    )


def save_session(session: Session) -> dict[str, Any]:
    """As JSON. Of the caller's words, it has only those that the model may be given."""
    kept = session.lasting_exchanges
    exchanges = [{"id": each.turn_id, "user": each.words()["user"], "answer": each.answer} for each in kept]
    saved = {"exchanges": exchanges, "state": session.state, "language": session.languages.current}
    return dict(json.loads(encode(saved | {"was_trimmed": session.history.was_trimmed}), parse_constant=lambda _: None))


def restore_session(session: Session, saved: dict[str, Any]) -> None:
    """Each turn keeps its id, by which a guard withdraws the first half of a number from the store."""
    session.state.clear()
    session.state.update(saved["state"])
    if saved["language"] in session.languages.declared:
        session.languages.switch_to(saved["language"])
    session.history.was_trimmed = saved["was_trimmed"]
    for each in saved["exchanges"]:
        exchange = Exchange(each["id"], answer=each["answer"])
        if text := each["user"]:
            exchange.checked, exchange.asked = {"": text}, [TextMessage(text)]
            session.history.recent.append(exchange)
        session.history.add(exchange)
