"""What a sound was: words, a backchannel, speech that cannot be made out, or noise."""

from ...language.english import words as english
from ...language.english.number_words import HOMOPHONES
from ..events import Sound
from .protocol import Pause

UNCLEAR_BELOW = 0.4
CLEAR_FROM = 0.9
# The less there is to show for words, the less hum-like a sound need be to count as one.
HUM_BELOW_DB, WORDLESS_HUM_BELOW_DB, MURMUR_BELOW_DB = -20, -14, -8
MURMUR_BELOW = 0.6
SHORTEST_WORD_S, SHORTEST_UNCLEAR_S = 0.04, 0.5
# The voice model needs a moment to be sure, so it is not asked about shorter sounds.
JUDGED_FROM_S, LEAST_VOICE_S = 0.3, 0.1
MOST_WORDS_IN_NOISE = 2  # more different ones than this outweigh the voice model, which misses some flat voices


def classify(pause: Pause) -> Sound:
    words, contour, is_english = pause.words, pause.contour, pause.language == "en"
    is_doubtful = pause.confidence < UNCLEAR_BELOW or contour.voiced_seconds < SHORTEST_WORD_S
    is_hum = contour.widest_db < HUM_BELOW_DB and len(words) <= 2 and not any(word.isdigit() for word in words)
    has_voice = pause.voice_seconds >= LEAST_VOICE_S
    if " ".join(words) in pause.expect.choices:
        return "unclear" if is_doubtful or is_hum else _words_or_backchannel(pause)
    if is_hum:
        return "noise"
    if is_english and words:
        if english.FILLERS.issuperset(words):
            return "noise" if len(words) <= 2 else "unclear"  # more of them may be letters
        if len(words) <= 2 and english.NOISE_WORDS.issuperset(words):
            if _is_short_answer(pause):  # it could still be a cough, so it must not interrupt
                return "unclear" if is_doubtful else "backchannel"
            words = []
    if not words or is_doubtful:
        is_long_enough = contour.voiced_seconds >= (SHORTEST_WORD_S if words else SHORTEST_UNCLEAR_S)
        return "unclear" if has_voice and is_long_enough and contour.widest_db > WORDLESS_HUM_BELOW_DB else "noise"
    is_judged = contour.voiced_seconds >= JUDGED_FROM_S or len(words) > 1
    if is_judged and not has_voice and pause.confidence < CLEAR_FROM and len(set(words)) <= MOST_WORDS_IN_NOISE:
        return "unclear"  # most likely a bark, but it could be a faint caller
    return _words_or_backchannel(pause)


def _is_short_answer(pause: Pause) -> bool:
    """A recognizer is never sure of "to", since "two" sounds the same."""
    word, *others = pause.words
    is_clear = word in HOMOPHONES or (word in english.SHORT_ANSWERS and pause.confidence >= CLEAR_FROM)
    return is_clear and not others and pause.contour.voiced_seconds >= SHORTEST_WORD_S


def _words_or_backchannel(pause: Pause) -> Sound:
    words = pause.words
    if pause.language == "en" and (
        english.BACKCHANNELS.issuperset(words) or " ".join(words) in english.BACKCHANNEL_PHRASES
    ):
        return "backchannel"
    is_murmur = len(words) == 1 and pause.confidence < MURMUR_BELOW and words[0] not in english.HALTS
    return "backchannel" if is_murmur and pause.contour.widest_db < MURMUR_BELOW_DB else "words"
