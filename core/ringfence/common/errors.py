"""The errors that Ringfence raises, and how their text is made fit for a log."""

import re
import traceback
from collections.abc import Iterable

MAX_LINE = 1000


class RingfenceError(Exception):
    """A problem that the operator can mend. The message names its cause."""


class StoreError(RingfenceError):
    """The database cannot be reached or written."""


class StoreConflict(RingfenceError):
    """Saving would overwrite a change that somebody else has made."""


class Failure(Exception):
    """User code gave no usable result. `trace` says where it was."""

    def __init__(self, reason: str, trace: str = "") -> None:
        super().__init__(reason)
        self.trace = trace

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        return cls(f"it raised {type(error).__name__}", "".join(traceback.format_exception(error)))

    def describe(self, private: Iterable[str]) -> str:
        """The reason and the traceback, less whatever the exception quoted from the `private` texts."""
        texts = [text for text in private if text.strip()]
        words = {word for text in texts for word in re.findall(r"\w+", text.lower())}
        figures = re.sub(r"\D", "", "".join(texts))

        def quoted(word: str) -> bool:
            return word.lower() in words or (word.isdigit() and len(word) > 2 and word in figures)

        def mask(line: str) -> str:
            if re.match(r'\s*(\| +)?File "|Traceback \(most', line):
                return line
            found = list(re.finditer(r"\w+", line))
            hits = [quoted(word[0]) for word in found]
            for index, word in reversed(list(enumerate(found))):
                # One short word alone, such as "the", is more often the exception's own than the caller's.
                alone = (
                    len(word[0]) <= 3 < len(words)
                    and word[0].isalpha()
                    and sum(hits[max(index - 1, 0) : index + 2]) < 2
                )
                if hits[index] and not alone:
                    line = f"{line[: word.start()]}…{line[word.end() :]}"
            return line

        return "\n".join([str(self), *(mask(line[:MAX_LINE]) for line in self.trace.splitlines())])
