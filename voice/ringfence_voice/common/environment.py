"""How a command or a server begins: `.env`, which the environment beats as flags beat both, and the log."""

import logging
import os

from ringfence import RingfenceError
from ringfence.common.env_file import read_env_file
from ringfence.common.failure import SHOW_MESSAGES, without_error_messages
from ringfence.common.switches import as_switch

LOG_LEVELS = ("debug", "info", "warning", "error")
# Listed, so that a quick command need not import pydantic to spot a misspelling. A test holds it to the settings.
VARIABLES = {
    *"TWILIO_AUTH_TOKEN TWILIO_ACCOUNT_SID TELNYX_PUBLIC_KEY PLIVO_AUTH_TOKEN".split(),
    *"TELNYX_API_KEY TELNYX_ACCOUNT_SID TELNYX_APPLICATION_SID PLIVO_AUTH_ID".split(),
    *"RINGFENCE_TELNYX_API_URL RINGFENCE_PLIVO_API_URL".split(),
    *(
        f"RINGFENCE_{name}"
        for name in """
        AGENT ALLOW_DIAL ALLOW_ORIGINS ALLOW_PEERS API_KEY AUDIOSOCKET_PORT CACHE CALLER_ID DRAIN_SECONDS HOST
        ICE_SERVERS LANGUAGE LINE_TIMEOUT LOCAL_STT LOCAL_TTS LOG_ERROR_MESSAGES LOG_FORMAT LOG_LEVEL MAX_CALLS
        MAX_CALLS_PER_ADDRESS OTLP_URL PHONE_HOST PORT PUBLIC_URL RECORD RTP_PORTS SECOND_STT SERVICE_TIMEOUT
        SIP_ADVERTISE SIP_PASSWORD SIP_PORT SIP_REGISTER_SECONDS SIP_SERVER SIP_USER STORE STT STT_KEY STT_MODEL
        STT_SERVICE_MODEL STT_URL TRANSPORTS TTS TTS_KEY TTS_SERVICE_MODEL TTS_URL TURN_DETECTOR TURN_PASSWORD
        TURN_SECRET TURN_USERNAME TWILIO_API_URL VAD VOICE WORKERS
        SIP_AUTH_USER SIP_CA SIP_CERT SIP_CLIENT_CA SIP_FROM_USER SIP_HOSTNAME SIP_KEY SIP_REQUIRE_ENCRYPTION
        SIP_TLS_PORT SIP_TRANSPORT
        WEBRTC_ADVERTISE WEBRTC_HOST WEBRTC_PORTS
        """.split()
    ),
}


def load_environment() -> None:
    """Add `.env` to the environment, and refuse a misspelt setting, which would leave its default in force."""
    in_file = read_env_file()
    os.environ.update({name: value for name, value in in_file.items() if name not in os.environ})
    known = {each.removeprefix("RINGFENCE_"): each for each in VARIABLES}
    for name in sorted(os.environ.keys() - VARIABLES):
        if name.startswith("RINGFENCE_"):
            from difflib import get_close_matches

            near = get_close_matches(name.removeprefix("RINGFENCE_"), known, 1, 0.75)
            if near or name in in_file:  # the environment may hold a platform's own, such as RINGFENCE_SERVICE_HOST
                raise RingfenceError(f"{name} is not a setting.{f' Did you mean {known[near[0]]}?' if near else ''}")


def set_error_messages(flag: bool | None) -> None:
    """Leaves the choice in the environment, where workers find it."""
    text = os.environ.get(SHOW_MESSAGES) or "false"
    if (shown := as_switch(text) if flag is None else flag) is None:
        raise RingfenceError(f"{SHOW_MESSAGES} cannot be {text!r} (true or false).")
    os.environ[SHOW_MESSAGES] = str(shown).lower()


def start_logging(level: str) -> None:
    """To standard error, unless the program has a log of its own."""
    if level.lower() not in LOG_LEVELS:
        raise RingfenceError(f"--log-level must be one of {', '.join(LOG_LEVELS)}, not {level!r}.")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger().handlers[0].addFilter(without_error_messages)
    logging.getLogger("ringfence").setLevel(level.upper())


def use_one_matrix_thread() -> None:
    """Vosk and NumPy would each start a thread for every core, for matrices too small to gain by it."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
