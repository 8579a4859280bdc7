"""Ready-made processors. Each is required, and takes a processor's own options, such as `name` and `priority`."""

from .blocking import block_list, rate_limit
from .redacting import redact_card_numbers, redact_reply, redact_ssn

__all__ = ["block_list", "rate_limit", "redact_card_numbers", "redact_reply", "redact_ssn"]
