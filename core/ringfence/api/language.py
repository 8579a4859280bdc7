"""Language tags, such as `es` or `pt-BR`."""

import re
from collections.abc import Sequence

from .translations import LANGUAGE_NAMES

# ISO 639-1, and the three-letter codes of widely spoken languages that it lacks.
CODES = frozenset(
    """aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv dz ee el en eo
    es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie ig ii ik io is it iu ja jv ka kg
    ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn
    no nr nv ny oc oj om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta
    te tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu ceb fil haw hmn yue""".split()
)
VOSK_CODES = {"cn": "zh", "kz": "kk", "ua": "uk", "vn": "vi"}  # Vosk names these models by country
_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{2}|[0-9]{3}))?", re.IGNORECASE | re.ASCII)


def check_language(option: str, tag: str) -> str:
    """The tag in its usual form."""
    found = _TAG.fullmatch(tag) if isinstance(tag, str) else None
    if not found or language_of(tag) not in CODES:
        raise ValueError(f"`{option}` takes a language's code, such as 'es' or 'pt-BR', not {tag!r}.")
    return usual_form(tag)


def usual_form(tag: str) -> str:
    region = tag.replace("_", "-").partition("-")[2]
    return language_of(tag) + (f"-{region.upper()}" if region else "")


def choose_language(tag: str, declared: Sequence[str]) -> str:
    """The nearest that the agent has declared, or else one that has built-in phrases."""
    tag = check_language("set_language", tag)
    if near := [each for each in (*declared, *LANGUAGE_NAMES) if language_of(each) == language_of(tag)]:
        return tag if tag in near else near[0]
    raise ValueError(f"set_language({tag!r}) needs that language in the agent's `other_languages`")


def language_of(tag: str) -> str:
    """The ISO code alone, with no region."""
    code = tag.replace("_", "-").partition("-")[0].lower()
    return VOSK_CODES.get(code, code)
