"""Comparing text by its words."""

import re
import unicodedata

# Thai, Lao, Tibetan, Myanmar, Khmer, Japanese and Chinese put no spaces between words; Korean joins particles to them.
UNSPACED = r"\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# For a character class: the full stops and question marks of scripts other than Latin.
SENTENCE_ENDS = (
    r"\u037e\u0589\u061f\u06d4\u0700-\u0702\u0964\u0965\u0f0d\u104b\u1362\u1367\u166e\u17d4\u17d5\u1803\u1c7e"
    r"\u203c\u203d\u2047-\u2049\u3002\uabeb\uff01\uff1f\uff61"
)


def plain_words(text: str) -> tuple[str, ...]:
    """Without case, accents, punctuation or invisible characters."""
    letters = unicodedata.normalize("NFKD", text).casefold()
    if not letters.isascii():
        letters = "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))
    return tuple(re.findall(r"[^\W_]+", letters))
