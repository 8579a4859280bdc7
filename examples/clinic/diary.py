"""The appointments, in Ringfence's store. Replace these functions with calls to your own system."""

from datetime import date, datetime, time, timedelta

from ringfence import Data

HOURS = {"morning": (9, 10, 11), "afternoon": (14, 15, 16)}  # in the server's time zone
DAYS_AHEAD = 28
SPOKEN = "%A, %B %-d at %-I %p"


def on(day):
    return Data.get("appointments", {"day": day.isoformat()}, limit=100)


def first_free(part_of_day, but_not=()):
    for days in range(1, DAYS_AHEAD + 1):
        if (day := date.today() + timedelta(days)).weekday() < 5:
            taken = [*but_not, *(entry.data["when"] for entry in on(day))]
            for hour in HOURS[part_of_day]:
                if (when := datetime.combine(day, time(hour)).isoformat()) not in taken:
                    return when
    return None


def add(when, **patient):
    """None if another call has taken the time. Each writes before it looks, so two can never both keep it."""
    entry = Data.create("appointments", {"day": when.date().isoformat(), "when": when.isoformat(), **patient})
    if len(Data.get("appointments", {"when": when.isoformat()})) > 1:
        remove(entry.id)
        return None
    return entry


def note(id, reminder):
    Data.update("appointments", id, {"reminder": reminder})


def remove(id):
    Data.delete("appointments", id)
