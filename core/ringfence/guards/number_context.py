"""The groups of digits in a conversation, each with what the words around it say about it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ..common.digits import Group, digit_groups, is_separator

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
_OTHER_MONTHS = (
    r"(?:enero|febrero|marzo|abril|mayo|junio|julio|agosto|septiembre|octubre|noviembre|diciembre|janvier|février|mars"
    r"|avril|mai|juin|juillet|août|septembre|octobre|novembre|décembre|januar|februar|märz|juni|juli|oktober|dezember"
    r"|janeiro|fevereiro|março|maio|junho|julho|setembro|outubro|novembro|dezembro)"
)
_DAY, _YEAR, _COUNT = r"(?:[0-2]?\d|3[01])", r"(?:19|20)\d\d", r"(?:\d\d?|two|three|four|five|six|eight|nine|sixteen)"
_MM, _DD = r"(?:0[1-9]|1[0-2])", r"(?:[0-2]\d|3[01])"
# Dates, times, ids, sums and counts are part of no longer number.
_OTHER_KINDS = re.compile(
    "|".join(
        (
            rf"\b{_MONTH} (?:the )?{_DAY}(?:st|nd|rd|th)?\b(?:,? {_YEAR}\b)?",
            rf"\b{_DAY}(?:st|nd|rd|th)? (?:of )?{_MONTH}(?:,? {_YEAR}\b)?|\b{_MONTH},? {_YEAR}\b",
            rf"(?<!\d[/.-])\b(?:{_DAY}[/.-]{_DAY}[/.-](?:19|20)?\d\d|{_YEAR}[/.-]{_DAY}[/.-]{_DAY})\b(?![/.-]\d)",
            rf"\b(?:{_DAY} {_DAY} {_YEAR}|(?:{_MM}{_DD}|{_DD}{_MM}){_YEAR}|{_YEAR}{_MM}{_DD})\b",
            r"(?<![\d:])\d\d?:[0-5]\d\b(?!:)|\b\d\d?(?:st|nd|rd|th)\b",
            r"[$€£] ?(?:\d{1,3}(?:,\d{3}){1,2}|\d{1,9})(?:\.\d\d)?\b(?![,. -]?\d)",
            r"\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}(?<!\d{20})",  # a UUID
            r"\b(?!(?<=\b\d{4}[ -]\d{4}[ -])\d{4} )\d{1,9} (?:dollars|euros?|pounds|cents|dólares|pesos|reais)\b",
            r"(?<!\d[ -])\b\d\d? (?:sec|second|min|minute|moment)s?\b",
            rf"\b(?:first|next|last|final|middle|other|remaining) {_COUNT}(?= (?:are|is|were|of|being)\b|:|,? \d{{3}})",
            rf"\b{_COUNT}[ -](?:more )?(?:digits?|numbers)\b",
            rf"\b{_DAY}\.? (?:de )?{_OTHER_MONTHS}\b(?: (?:del? )?{_YEAR}\b)?",
            r"(?<!\d[ -])\b(?:4|16|cuatro|quatre|vier|quatro) (?:dígitos|números|chiffres|ziffern|stellen)\b",
        )
    ),
    re.IGNORECASE,
)
_ESCAPE = re.compile(r"(?<=\d)%2[0DdFf](?=\d)")  # a space, a hyphen or a slash in a URL
_OTHER_NUMBERS = (
    r"\b(?:phone|telephone|tel|mobile|cell|fax|call|text|reach|order|tracking|reference|ref|invoice|booking"
    r"|confirmation|ticket|case|claim|policy|member|account|routing|serial|zip|postcode|extension|ext"
    r"|tel[eé]fono|celular|móvil|pedido|cuenta|referencia|factura|téléphone|portable|commande|compte|référence|facture"
    r"|telefon|handy|(?:telefon|handy|ruf|bestell|konto|kunden|rechnungs)nummer|bestellung|telefone|conta|fatura)"
)
_LABEL = re.compile(
    rf"(?i)(?:\+|{_OTHER_NUMBERS}(?:\W+(?:number|no|id|code|is|was|it's|me|us|back|at|on|es|el|est|le|ist|lautet|é|o)\b){{0,4}}\W*)$"
)
_FIRM_LABEL = re.compile(r"(?i)(?:\+|\b(?:phone|mobile|order|tracking|reference) number(?: is)?\W*)$")
ASKS_FOR_ANOTHER_NUMBER = re.compile(rf"(?i){_OTHER_NUMBERS}\b.*\b(?:number|id|code)\b[^.?!]*\W*$")
LINKING_WORDS = frozenset(
    """and then dash hyphen slash space dot comma or plus next uh um er erm okay ok y luego después guion guión espacio
    eh este et puis ensuite tiret espace euh und dann strich bindestrich äh ähm e depois traço hífen espaço é""".split()
)
LABEL_CHARS = 50
MAX_TURNS_BETWEEN = 2
FAR = 1000


@dataclass
class Placed:
    """A group of digits in one of several texts."""

    group: Group
    text: int
    run: int  # groups with only punctuation between them share one
    words_before: list[str]  # since the group before, which may be in an earlier text
    texts_back: int  # to the group before
    is_whole_text: bool
    run_sizes: tuple[int, ...] = ()
    run_digits: int = 0
    is_labelled: bool = False  # as a phone number, an order number or the like

    @property
    def digits(self) -> str:
        return self.group.digits


def place_groups(texts: Sequence[str]) -> list[Placed]:
    placed: list[Placed] = []
    for index, text in enumerate(texts):
        masked = _OTHER_KINDS.sub(lambda found: "x" * len(found[0]), _ESCAPE.sub("   ", text))
        for group, gap in _with_gaps(masked):
            back = index - placed[-1].text if placed else FAR
            run = placed[-1].run + bool(back or not is_separator(gap)) if placed else 0
            is_whole = is_separator(masked[: group.start] + masked[group.end :]) if len(text) < 40 else False
            placed.append(Placed(group, index, run, re.findall(r"[^\W\d_]{1,12}", gap.lower()), back, is_whole))
    for _, members in groupby(placed, lambda each: each.run):
        run_groups = list(members)
        sizes, first = tuple(len(each.digits) for each in run_groups), run_groups[0]
        before = texts[first.text][max(first.group.start - LABEL_CHARS, 0) : first.group.start]
        # In "for my order, 4539 1488", the fours say more than the word does.
        label = _LABEL if set(sizes) != {4} else _FIRM_LABEL if len(sizes) == 3 else None
        size, labelled = sum(sizes), bool(label and label.search(before))
        for each in run_groups:
            each.run_sizes, each.run_digits, each.is_labelled = sizes, size, labelled
    return placed


def _with_gaps(text: str) -> Iterator[tuple[Group, str]]:
    """Each group with the text since the last, less the lone number words of "one moment" and "oh"."""
    groups, since = digit_groups(text), 0
    starts = [*(group.start for group in groups[1:]), None]
    for group, following in zip(groups, starts, strict=False):
        before, after = text[since : group.start], text[group.end : following]
        is_linked = (since > 0 and _links(before)) or (following is not None and _links(after))
        if not group.in_words or len(group.digits) > 1 or is_linked or not (before + after).strip(" .,"):
            yield group, before
            since = group.end


def _links(gap: str) -> bool:
    return len(gap) < 20 and LINKING_WORDS.issuperset(re.findall(r"[^\W\d_]+", gap.lower()))
