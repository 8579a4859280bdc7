"""English words for numbers, and the words around a number that show what kind it is."""

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
SCALES = ("hundred", "thousand", "million", "billion")
AMOUNTS = frozenset((*TEENS, *TENS, *SCALES))
NUMBER_WORDS = AMOUNTS.union(DIGITS)
ZEROS = {"oh": "zero", "o": "zero"}
HOMOPHONES = ZEROS | {"for": "four", "fore": "four", "to": "two", "too": "two", "won": "one", "ate": "eight"}
REPEATS = {"double": 2, "triple": 3}

# What follows one of these is an identifier, not a quantity.
LABELS = frozenset(
    "account apartment card code extension flight id number option pin press reference room suite zip".split()
)
INTRODUCERS = LABELS | {"is", "it's", "order", "was"}
CURRENCIES = frozenset("cent cents dollar dollars euro euros pence percent pound pounds".split())
_MEASURES = """bedroom buck day degree gallon gig gram hour inch kilo kilometer liter litre meter mile minute month
    night ounce pack piece star week year""".split()
UNITS = CURRENCIES.union(
    _MEASURES, (f"{unit}s" for unit in _MEASURES), "feet foot inches people person seconds times".split()
)
MONTH_NAMES = "january february march april may june july august september october november december".split()
MONTHS = frozenset(MONTH_NAMES)
ORDINAL_NAMES = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth""".split()
ORDINALS = frozenset(ORDINAL_NAMES)
BIRTH = frozenset(("birth", "birthdate", "birthday", "born"))
BEFORE_A_TIME = frozenset("after around at before between by from till to until".split())
AFTER_A_TIME = frozenset("am pm a.m p.m o'clock".split())
STREETS = frozenset(
    "avenue boulevard circle court crescent drive highway lane parkway place road street terrace way".split()
)
# What people say between one number, or one group of digits, and the next.
CONNECTIVES = frozenset("and at but dash hyphen in maybe next of on or plus please slash sorry thanks then".split())


def is_digit_like(word: str) -> bool:
    return word in NUMBER_WORDS or word in HOMOPHONES or word in REPEATS
