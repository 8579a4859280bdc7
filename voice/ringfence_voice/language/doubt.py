"""When a spoken number is too uncertain to pass on."""

import re
from collections.abc import Sequence

from ringfence import Input
from ringfence.api.actions import Expect
from ringfence.common.words import plain_words

from .answers import digits_in, numbers_in, value_of
from .english.number_words import HOMOPHONES, is_digit_like

DOUBTFUL_BELOW = 0.45
CONTESTED_BELOW = 0.7  # if another reading has other digits
FEWEST_DIGITS = 3  # fewer among other words are no try at the number
# With nothing expected. Shorter numbers are amounts and sizes, and these lengths may be some of a card.
UNASKED_LENGTHS = (5, 6, 7, 9, 10, 11)
UNASKED_BELOW = 0.35
MAX_OTHER_WORDS = 4


def is_number_in_doubt(text: str, heard: Input, expect: Expect) -> bool:
    digits, others = digits_in(text), sum(not word.isdigit() for word in plain_words(text))
    confidence = _lowest(heard.word_confidences, heard.confidence)
    rivals = [each for each in heard.alternatives if digits_in(each) not in ("", digits)]
    if not expect.is_number:
        is_reference = len(numbers_in(text)) == 1 and len(digits) in UNASKED_LENGTHS and others <= MAX_OTHER_WORDS
        is_contested = bool(rivals) and (confidence < UNASKED_BELOW or not heard.word_confidences)
        return is_reference and is_contested and not expect.kind
    if not digits or (others and len(digits) < min(FEWEST_DIGITS, expect.digits or FEWEST_DIGITS)):
        return False
    if value_of(text, expect):  # a reading of another length is then no rival
        rivals = [each for each in rivals if value_of(each, expect)]
    return confidence < DOUBTFUL_BELOW or (
        bool(rivals) and (confidence < CONTESTED_BELOW or not heard.word_confidences)
    )


def _lowest(confidences: Sequence[tuple[str, float]], otherwise: float) -> float:
    """From the number's first word to its last. A homophone's says only that "two" may be "to"."""
    places = [at for at, (word, _) in enumerate(confidences) if is_digit_like(word) or re.search(r"\d", word)]
    within = confidences[places[0] : places[-1] + 1] if places else confidences
    return min((each for word, each in within if word not in HOMOPHONES.keys() - {"oh"}), default=otherwise)
