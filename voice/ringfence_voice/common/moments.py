"""A point in time, as a person or a program gives it."""

import re
import time
from datetime import date, datetime, timedelta

from ringfence import RingfenceError

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
DAYS_AGO = {"today": 0, "yesterday": 1}


def parse_moment(option: str, text: str | None) -> float | None:
    """Seconds since 1970. A day, or a time with no zone, is this machine's."""
    if not text:
        return None
    if ago := re.fullmatch(r"([0-9]{1,9})([smhd])", text):
        return max(time.time() - int(ago[1]) * UNITS[ago[2]], 0)
    if re.fullmatch(r"[0-9]{9,11}(\.[0-9]{1,20})?", text):
        return float(text)
    if text in DAYS_AGO:
        text = str(date.today() - timedelta(DAYS_AGO[text]))
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise RingfenceError(f"{option} takes 15m, 2h, 7d, yesterday or 2027-01-31T09:00, not {text!r}.") from None
