"""What callers dictate in English, and a general language model does not expect: numbers, dates, addresses and letters.

Costs are minus the logarithm of a probability. Entering a pattern is dear and staying in it is cheap, so it wins only
where several of its words are really said.
"""

from string import ascii_lowercase

from ...language.english.number_words import DIGITS, MONTHS, REPEATS, TEENS, TENS
from ...language.english.spelling import NATO
from .paths import ANYWHERE, OPENING, Steps

DIGIT_COST = 1.9
_UNITS = DIGITS[1:]
_SOUND_LIKE_WORDS = ("two", "four")  # at the ends of a number they may be "to" and "for", which the words decide
_OTHER_DIGITS = [digit for digit in DIGITS if digit not in _SOUND_LIKE_WORDS]
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth".split()
_LATER_ORDINALS = """tenth eleventh twelfth thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth
    twentieth thirtieth""".split()
_STREET_KINDS = "street road avenue drive lane boulevard way court place".split()
_RARER_STREET_KINDS = "circle terrace trail parkway highway crescent close square plaza row alley loop path".split()
_STREET_NAMES = """acorn adams alder alpine amber apple arbor ash aspen autumn barley bay bayview beach beacon bear
    beech bell berry birch blossom blue bluff briar bridge bright broad broadway brook brookside butterfly canal
    canyon cardinal castle cedar center central chapel cherry chestnut church circle cliff clover coastal college
    coral cottage cottonwood country cove creek crest crystal cypress daisy dale deer desert diamond dogwood dove
    eagle east elm emerald evergreen fair fairview falcon falls fern field fir forest fox franklin front garden gate
    glen golden grand grant green greenwood grove hamilton harbor harvest haven hawthorn hazel heather heights
    heritage hickory hidden high highland hill hills hillside hilltop hollow holly horizon island ivy jackson jasmine
    jefferson johnson juniper king lake lakeside lakeview lakewood laurel lavender leaf liberty lilac lily lincoln
    linden locust long madison magnolia main manor maple market meadow meadows mill monroe moon moonlight mount
    mountain mulberry new north oak oaks oakwood ocean old olive orange orchard palm park peach pearl pebble pine
    pines pleasant point pond poplar prairie prospect queen railroad rainbow red redwood ridge river riverside robin
    rock rocky rolling rose rosewood royal sage sandy school sea shadow shady shore side silver sky skyline south
    spring springs spruce star state station stone summer summit sun sunflower sunny sunrise sunset sunshine sycamore
    timber tree tulip union university valley victoria view village vine vista walnut washington water west whispering
    white wild wildflower willow wilson wind winding windsor winter wood woodland woods york""".split()
_ENDINGS = "bell berry brook crest dale field ford gate haven hill land ridge side stone ton vale ville wall wood"
_COMPOUND_NAMES = [
    name + ending for name in _STREET_NAMES for ending in _ENDINGS.split()
]  # those that the model knows count


def _number(before: str, after: str, cost: float) -> Steps:
    """One word of a number, or two as in "sixty eight"."""
    tens = f"{after}, after tens"
    return [
        (before, _UNITS, cost, after),
        (before, (*TEENS, *TENS), cost + 0.5, after),
        (before, TENS, cost + 0.5, tens),
        (tens, _UNITS, 1.5, after),
    ]


_IN_NUMBER = ("two digits", "digits", "two or four")
_DIGITS: Steps = [
    (OPENING, (*DIGITS, "oh"), 7.0, "one digit"),
    (ANYWHERE, _OTHER_DIGITS, 8.0, "one digit"),
    (ANYWHERE, ("account", "card", "code", "number", "pin"), 6.0, "name of number"),
    ("name of number", ["is"], 0.5, "name is"),
    ("name is", _SOUND_LIKE_WORDS, DIGIT_COST, "one digit"),
    ("one digit", (*DIGITS, "oh"), DIGIT_COST, "two digits"),
    *((state, (*_OTHER_DIGITS, "oh"), DIGIT_COST, "digits") for state in (*_IN_NUMBER, "link")),
    *((state, _SOUND_LIKE_WORDS, DIGIT_COST, "two or four") for state in (*_IN_NUMBER, "link")),
    *((state, (*TEENS, *TENS, "hundred", "thousand"), 5.0, "digits") for state in _IN_NUMBER),
    *((state, (*REPEATS, "um", "uh", "and", "then", "or", "dash"), 5.0, "link") for state in _IN_NUMBER),
]
_DATE: Steps = [
    (OPENING, sorted(MONTHS), 6.0, "month"),
    (ANYWHERE, sorted(MONTHS), 8.0, "month"),
    ("month", ["the"], 2.0, "month"),
    ("month", (*_ORDINALS, *_LATER_ORDINALS), 3.5, "day"),
    ("month", ("twenty", "thirty"), 1.5, "tens of day"),
    ("tens of day", _ORDINALS, 2.3, "day"),
    *_number("month", "day", 4.5),
    ("day", ["nineteen"], 0.7, "century"),
    ("day", ["twenty"], 2.0, "century"),
    ("day", ["two"], 2.5, "two"),
    ("two", ["thousand"], 0.0, "thousand"),
    ("thousand", ["and"], 1.0, "century"),
    *_number("thousand", "year", 3.0),
    ("century", ["oh"], 3.0, "century"),
    *_number("century", "year", 2.0),
    *_number("day", "year", 4.5),
]
_ADDRESS: Steps = [
    *_number(OPENING, "house", 5.0),
    *_number(ANYWHERE, "house", 7.0),
    *_number("house", "house", 3.0),
    ("house", ("oh", "zero", "hundred"), 3.5, "house"),
    # Or a house number would be made up, to get here.
    (OPENING, _STREET_NAMES, 9.0, "name"),
    (ANYWHERE, _STREET_NAMES, 11.0, "name"),
    ("house", _STREET_NAMES, 4.5, "name"),
    ("house", _COMPOUND_NAMES, 5.5, "name"),
    ("name", _STREET_NAMES, 5.5, "name"),
    ("name", _STREET_KINDS, 1.5, "street"),
    ("name", _RARER_STREET_KINDS, 4.0, "street"),
    (ANYWHERE, _STREET_KINDS[:6], 7.0, "street"),
    ("street", ("apartment", "unit", "suite", "number"), 3.0, "street"),
    *_number("street", "unit", 3.0),
    *_number("unit", "unit", 2.5),
    ("unit", ("oh", "zero", "hundred"), 3.0, "unit"),
]
_LETTERS: Steps = [
    (OPENING, list(ascii_lowercase), 8.0, "one letter"),
    (ANYWHERE, list(ascii_lowercase), 9.0, "one letter"),
    ("one letter", list(ascii_lowercase), 3.2, "two letters"),
    *((state, list(ascii_lowercase), 3.2, "letters") for state in ("two letters", "letters")),
]
_CODE_WORDS = sorted(NATO - {"alfa", "juliett", "whisky"})  # one spelling of each
_USUAL_EXAMPLES = """adam apple baker boy cat charles david dog edward egg elephant frank george girl henry
    house ice ida igloo john king kite larry lincoln lion love mary nancy nora ocean orange paul peter queen
    rabbit robert roger sam sugar thomas tiger tom umbrella uncle union victory water william yellow young zebra
    zoo""".split()
_EXAMPLES = sorted({*_CODE_WORDS, *_USUAL_EXAMPLES})
_SPELLING_ALPHABET: Steps = [
    (OPENING, _CODE_WORDS, 9.0, "one code word"),
    (ANYWHERE, _CODE_WORDS, 11.0, "one code word"),
    *((state, _CODE_WORDS, 3.3, "code words") for state in ("one code word", "code words")),
]


def _by_example(letter: str) -> Steps:
    """As in "b as in boy"."""
    names = [letter, "zed"] if letter == "z" else [letter]
    return [
        (OPENING, names, 8.0, letter),
        (ANYWHERE, names, 9.0, letter),
        ("example", names, 3.3, letter),
        (letter, ["as"], 0.5, f"{letter} as"),
        (f"{letter} as", ["in"], 0.0, f"{letter} as in"),
        (f"{letter} as in", [word for word in _EXAMPLES if word[0] == letter], 1.5, "example"),
    ]


_BY_EXAMPLE: Steps = [
    *(step for letter in ascii_lowercase for step in _by_example(letter)),
    ("x as in", ["x"], 1.0, "x-"),
    ("x-", ["ray"], 0.0, "example"),
]
_CORRECTION: Steps = [(ANYWHERE, ["no"], 5.5, "no"), *_number("no", "instead", 5.0)]  # as in "fifty, no, fifteen"
PATTERNS = [
    (_LETTERS, {"letters": 1.5}),
    (_SPELLING_ALPHABET, {"code words": 1.5}),
    (_BY_EXAMPLE, {"example": 1.5} | {f"{letter} as in": 1.0 for letter in ascii_lowercase}),
    (_CORRECTION, {"instead": 1.5}),
    (_DIGITS, {"digits": 1.5, "two or four": 3.5}),
    (_DATE, {"day": 2.0, "thousand": 2.0, "year": 1.0}),
    (_ADDRESS, {"name": 6.0, "street": 1.5, "unit": 1.5}),
]
