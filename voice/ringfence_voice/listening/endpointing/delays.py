"""The pauses that end a turn, in seconds."""

AT_ONCE_S = 0.14
QUICK_S = 0.18
DOUBTFUL_S = 0.58
UNFINISHED_S = 1.04
MID_NUMBER_S = 1.4
BETWEEN_LETTERS_S = 2.0  # nothing shows that a spelling is complete
MORE_DUE_S = 2.5


def at_callers_pace(delay: float, earlier_pauses: tuple[float, ...], margin: float = 1.5) -> float:
    """No shorter than this caller's own longest rest, with a margin."""
    return max(delay, min(margin * max(earlier_pauses, default=0.0), BETWEEN_LETTERS_S))
