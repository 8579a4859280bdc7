"""Settings for load, restarts and watching."""

from dataclasses import dataclass

from .fields import between, http_url, matching, setting


@dataclass(frozen=True, kw_only=True)
class OperationSettings:
    """Load, restarts and watching"""

    workers: int = setting(1, "server processes, from 1 to 256; one for each core", between(1, 256))
    max_calls: int | None = setting(
        None, "calls at once, 1 or more; default: as many as can be served well", between(1)
    )
    max_calls_per_address: int | None = setting(
        None, "calls at once from one number or address, 1 or more; default: 10 from a remote browser", between(1)
    )
    line_timeout: float = setting(30, "seconds before a line that has gone dead is ended", between(1, kind=float))
    drain_seconds: float = setting(25, "how long calls may go on after SIGTERM, 0 or more", between(0, kind=float))
    log_format: str = setting("text", "text or json", matching("text|json"))
    otlp_url: str = setting("", "send spans to this OTLP collector, such as http://127.0.0.1:4318", http_url)
