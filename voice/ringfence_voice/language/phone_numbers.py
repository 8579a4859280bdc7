"""Phone numbers, by each country's numbering plan."""

import re
from collections.abc import Sequence

from ringfence.api.normal_form import NormalForm


def read_phone_number(text: str, numbers: Sequence[str], region: str) -> NormalForm:
    """`numbers` are the strings of digits in `text`."""
    text = re.sub(r"(?i)^(\D*)\bplus (?=\d)", r"\1+", text)
    prefix = "+" if re.match(r"\D*\+ ?\d", text) else ""
    found = {value: each for each in numbers if (value := _in_e164(prefix + each, region))}
    if len(found) != 1:
        return NormalForm(text)
    ((value, digits),) = found.items()
    return NormalForm(text, value, "may go on" if _in_e164(f"{prefix}{digits}0", region) else "complete")


def _in_e164(number: str, region: str) -> str | None:
    """Only its length is checked, since new ranges come into use all the time."""
    import phonenumbers  # few agents need it

    try:
        parsed = phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return None
    is_whole = phonenumbers.is_possible_number_with_reason(parsed) == phonenumbers.ValidationResult.IS_POSSIBLE
    return phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164) if is_whole else None
