"""What machines and people say when they answer. The patterns are for words without case, accents or punctuation."""

import re
from typing import Literal

from ringfence.common.words import plain_words

Machine = Literal["voicemail", "screening"]


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b")


_SCREENING = _any_of(
    r"screening (service|calls|call|their calls)|call (screen|screening|assist)|google (voice|assistant)",
    r"(record|say|state) your name( \w+){0,3} (reason|why)|see if (this|the) person is|try to connect you",
    r"servicio de filtrado|filtro de llamadas|nombre y el motivo",
)
_RECORDING = _any_of(
    r"(after|at|for|hear) the (tone|beep|signal)|voice ?mail|mail ?box|answering machine|voice messag\w+",
    r"(leave|record) (me |us )?(a|your) (\w+ )?(message|name|number)|you (ve|have) reached",
    r"(person|party|number|subscriber|customer) (that )?you (are |re |have |ve )?(call|dial|try)\w*",
    r"your call (has been|is being|cannot|is important)|not in service|been disconnected|press (one|two|pound|star)",
    r"despues del (tono|bip)|buzon|correo de voz|dej[ea] (su|tu|un) mensaje|(numero|usuario) (que usted |al que )\w+",
    r"apres le (bip|signal)|messagerie|repondeur|laiss\w+ (un|votre) message",
    r"nach dem (\w*ton|piep\w*)|anrufbeantworter|hinterlassen sie",
    r"dopo il (segnale|bip)|segreteria telefonica|apos o sinal|caixa postal|deixe (a )?(sua|seu) (mensagem|recado)",
)
# A person says these too, of somebody else, though hardly as their first words.
_ABSENCE = _any_of(
    r"(not|isn t|no one is|nobody is) available|unavailable|missed your call",
    r"(can t|cannot|unable to) (take|come to|get to|answer)",
    r"get back to you|(office is|we are|we re) (now |currently )?closed|is on the phone|at extension",
    r"no (esta|se encuentra) disponible|pas disponible|nicht erreichbar",
)
_OFFER = _any_of(r"(would you like|do you want) to leave|(can|may|shall) i take a message")
_WAIT = _any_of(r"thanks|thank you|stay on the line|hold|one moment|wait|connect\w*|gracias|espere")
_PROMPT = re.compile(
    r"\b(hello|speaking|(help|do for|assist) you( today)?|who s (this|calling|there)|who is (this|it|calling)"
    r"|direct your call|diga|digame|bueno|hola|alo|allo|hallo|pronto)$"
)


def _plain(text: str) -> str:
    return " ".join(plain_words(text))


def machine_in(text: str, *, are_first_words: bool) -> Machine | None:
    words = _plain(text)
    if _SCREENING.search(words):
        return "screening"
    is_voicemail = _RECORDING.search(words) or (are_first_words and _ABSENCE.search(words))
    return "voicemail" if is_voicemail and not _OFFER.search(words) else None


def asks_to_wait(text: str) -> bool:
    """As a screening service does, once it has been told who is calling."""
    return bool(_WAIT.search(_plain(text))) and not invites_reply(text)


def invites_reply(text: str) -> bool:
    """It ends as a person does who now waits to hear who is calling."""
    return bool(_PROMPT.search(_plain(text)))
