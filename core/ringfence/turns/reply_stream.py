"""Where a reply goes while the model is still writing it."""

from collections.abc import Callable
from dataclasses import dataclass

OnText = Callable[[str], None]


@dataclass(frozen=True)
class ReplyStream:
    add: OnText
    # Forgets what it can of the text that was added last. True if none of that is left with the user.
    take_back: Callable[[str], bool] = lambda text: False
    silence: Callable[[], object] = lambda: None  # stops what is being said


# For a reply that waits, whole, for its postprocessors.
HELD = ReplyStream(lambda text: None, lambda text: True)
