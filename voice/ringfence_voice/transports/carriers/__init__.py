"""Carriers that post a signed webhook, read XML, and then stream a call's audio as JSON over a WebSocket."""

from .dialect import Dialect
from .plivo import Plivo
from .settings import CarrierSettings
from .telnyx import Telnyx
from .twilio import Twilio


def dialects_for(settings: CarrierSettings) -> list[Dialect]:
    """Those whose credential has been given."""
    every = (Twilio(settings.twilio_auth_token), Telnyx(settings.telnyx_public_key), Plivo(settings.plivo_auth_token))
    return [dialect for dialect in every if dialect.credential]
