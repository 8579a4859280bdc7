"""Choosing transports from the settings. Nothing else in the server knows one from another."""

import re

from ringfence import RingfenceError
from ringfence.loading.importing import load_object

from ..transports.audiosocket.transport import AudioSocket
from ..transports.carriers.dialect import Dialect
from ..transports.carriers.rest import PlivoCarrier, TelnyxCarrier, TwilioCarrier
from ..transports.carriers.transport import Carrier
from ..transports.protocol import Transport
from ..transports.sip.transport import sip_transports
from ..transports.webrtc.transport import WebRtc
from .listeners import HTTP
from .settings import ServerSettings

NEEDED_TO_DIAL = {
    "sip": "--sip-port and --sip-server",
    "twilio": "TWILIO_ACCOUNT_SID and TWILIO_AUTH_TOKEN",
    "telnyx": "TELNYX_PUBLIC_KEY, TELNYX_API_KEY, TELNYX_ACCOUNT_SID and TELNYX_APPLICATION_SID",
    "plivo": "PLIVO_AUTH_ID and PLIVO_AUTH_TOKEN",
}
# Without `via`, any other comes first: a server may have had these credentials from before they turned on calling out.
LAST_TO_DIAL = {"telnyx", "plivo"}


def load_transports(settings: ServerSettings) -> list[Transport]:
    transports: list[Transport] = [WebRtc(settings)]
    if settings.twilio_auth_token:
        transports.append(TwilioCarrier(settings))
    if settings.telnyx_public_key:
        transports.append(TelnyxCarrier(settings))
    if settings.plivo_auth_token:
        transports.append(PlivoCarrier(settings))
    transports += sip_transports(settings)
    if settings.audiosocket_port is not None:
        transports.append(AudioSocket(settings))
    for reference in settings.transports:
        transports.append(_plug_in(reference, settings.caller_id, taken={HTTP, *(each.name for each in transports)}))
    return transports


def _plug_in(reference: str, caller_id: str, taken: set[str]) -> Transport:
    if ":" not in reference:
        raise RingfenceError(f"--transports takes file.py:name or module:name, not {reference!r}.")
    found: Transport | Dialect = load_object(reference, Transport | Dialect, "Transport or Dialect")
    needed = ("name", "signature_header", "credential_name", "credential") if isinstance(found, Dialect) else ("name",)
    if missing := [each for each in needed if not hasattr(found, each)]:
        raise RingfenceError(f"{reference} has no {' or '.join(missing)}.")
    if not re.fullmatch("[a-z][a-z0-9_-]*", str(found.name)):
        raise RingfenceError(f"{reference} needs a name in lower-case letters, digits, - and _, not {found.name!r}.")
    if found.name in taken:
        raise RingfenceError(f"{reference} cannot be named {found.name!r}, which is in use.")
    transport = Carrier(found, caller_id) if isinstance(found, Dialect) else found
    if not (transport.port is None or (isinstance(transport.port, int) and 0 <= transport.port <= 65535)):
        raise RingfenceError(f"{reference} needs a port from 0 to 65535, not {transport.port!r}.")
    return transport
