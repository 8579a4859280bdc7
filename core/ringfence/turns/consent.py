"""A clear yes has nothing else in it but courtesies. The words of languages but English are model-translated."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from ..api.language import language_of
from ..common.words import plain_words

MAX_ANSWER_CHARS = 200
_OFFER = re.compile(r"(?:(?:shall|should|can|may) (?:i|we)|(?:do you want|would you like)(?: me| us)? to) ")
_NO_VERBS = "am is are was were do does did have has can could may shall should will would what which why how when so"
_LIGHT_VERBS = "open make place start create file submit issue request process"  # "open a refund" is "refund"


@dataclass(frozen=True)
class Answers:
    """Phrases, with commas between them. The first for yes and for no is the plainest."""

    yes: str
    no: str
    courtesies: str  # which are no yes by themselves
    idioms: str = ""  # courtesies that hold a word for no


ANSWERS = {
    "en": Answers(
        "yes, yeah, yep, yup, sure, ok, okay, alright, all right, correct, that's correct, that is correct, "
        "that's right, that is right, that's fine, go ahead, do it, please do, confirm, confirmed, I confirm, "
        "absolutely, certainly, definitely, of course, sounds good, that sounds good",
        "no, nope, nah, not, don't, never, wait, stop",
        "please, thanks, thank you, it, that, I do, I would, it is, great, perfect, sir, ma'am, oh, uh, um",
        "no problem, not a problem, no worries, why not",
    ),
    "es": Answers(
        "sí, claro, claro que sí, vale, ok, de acuerdo, correcto, es correcto, así es, eso es, está bien, adelante, "
        "por supuesto, confirmo, confirmado, hazlo, hágalo",
        "no, nunca, espera, espere",
        "por favor, gracias, muchas gracias, perfecto, señor, señora, eh, pues",
    ),
    "fr": Answers(
        "oui, ouais, ok, d'accord, bien sûr, c'est ça, c'est bien ça, c'est bon, c'est exact, exactement, tout à fait, "
        "absolument, allez-y, vas-y, je confirme",
        "non, pas, jamais, attends, attendez",
        "s'il vous plaît, s'il te plaît, merci, merci beaucoup, parfait, monsieur, madame, euh",
    ),
    "de": Answers(
        "ja, jawohl, ok, okay, genau, richtig, das ist richtig, korrekt, stimmt, das stimmt, einverstanden, "
        "in Ordnung, gern, gerne, natürlich, ich bestätige",
        "nein, nee, nicht, warte, warten, halt, stopp",
        "bitte, danke, danke schön, vielen Dank, klar, perfekt, äh, ähm",
    ),
    "pt": Answers(
        "sim, claro, claro que sim, ok, certo, está certo, correto, está correto, isso mesmo, está bem, pode ser, "
        "com certeza, confirmo, confirmado",
        "não, nunca, espera, espere",
        "por favor, obrigado, obrigada, pode, isso, perfeito, senhor, senhora",
    ),
}


def yes_and_no(language: str) -> list[str]:
    answers = ANSWERS.get(language_of(language))
    return [each.partition(",")[0] for each in (answers.yes, answers.no)] if answers else []


def echoes_of(question: str, language: str) -> list[str]:
    """The words of a question that a yes may repeat, as in "yes, book it". `question` ends before any argument."""
    words = list(plain_words(question))
    if language_of(language) != "en":
        return words[:1]
    offer = _OFFER.search(text := " ".join(words))
    verb, *rest = (text[offer.end() :].split() if offer else words) or [""]
    if not verb or verb in _NO_VERBS.split():  # or "is that correct" would be a yes to "Is Monday correct?"
        return []
    if verb in _LIGHT_VERBS.split() and rest[1:] and rest[0] in ("a", "an", "the"):
        noun = rest[1]
        return [verb, noun, *(f"{want} {the} {noun}" for want in ("", "I want") for the in (rest[0], "the"))]
    return [verb]


def is_clear_yes(text: str, language: str, echoes: Collection[str] = ()) -> bool:
    answers = _answers_in(language)
    if len(text) > MAX_ANSWER_CHARS or any(map(_casts_doubt, text)) or says_no(text, language):
        return False
    words, yeses = plain_words(text), _phrases(answers.yes)
    allowed = yeses | _phrases(answers.courtesies) | _phrases(answers.idioms) | set(map(plain_words, echoes))
    reached = {(0, False)}  # each place where a phrase can end, and whether a yes came before it
    for start in range(len(words)):
        for has_yes in [each for each in (False, True) if (start, each) in reached]:
            fitting = (each for each in allowed if words[start : start + len(each)] == each)
            reached |= {(start + len(each), has_yes or each in yeses) for each in fitting}
    return (len(words), True) in reached


def says_no(text: str, language: str) -> bool:
    answers, spaced = _answers_in(language), f" {' '.join(plain_words(text))} "
    for idiom in filter(None, map(str.strip, answers.idioms.split(","))):
        if idiom in text.casefold():  # unpunctuated, since "no, problem" is no idiom
            spaced = spaced.replace(f" {idiom} ", " ")
    return any(f" {' '.join(each)} " in spaced for each in _phrases(answers.no))


def _answers_in(language: str) -> Answers:
    return ANSWERS.get(language_of(language), ANSWERS["en"])


def _casts_doubt(character: str) -> bool:
    """A question mark, or a symbol, which may be a thumb that points down."""
    return character in "?¿\uff1f" or (unicodedata.category(character)[0] == "S" and character not in "👍✅")


@cache
def _phrases(listed: str) -> frozenset[tuple[str, ...]]:
    return frozenset(map(plain_words, listed.split(",")))
