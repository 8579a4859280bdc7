"""Asking each carrier's REST API for a call."""

from typing import Any

from ...common.http_client import HttpFailure, fetch_json
from ..protocol import NotPlaced
from .dialect import Leg
from .plivo import Plivo
from .settings import CarrierSettings
from .telnyx import Telnyx
from .transport import Carrier
from .twilio import Twilio

WITHIN_S = 15.0


class TwilioCarrier(Carrier):
    names_calls = True

    def __init__(self, settings: CarrierSettings) -> None:
        super().__init__(Twilio(settings.twilio_auth_token), settings.caller_id)
        self.can_dial, self._settings = bool(settings.twilio_account_sid), settings

    async def request_call(self, leg: Leg) -> str:
        settings = self._settings
        url = f"{settings.twilio_api_url.rstrip('/')}/2010-04-01/Accounts/{settings.twilio_account_sid}/Calls.json"
        login = (settings.twilio_account_sid, settings.twilio_auth_token)
        if sid := (await _post(self, url, data=_as_twilio_has_it(leg), auth=login)).get("sid"):
            return str(sid)
        raise NotPlaced("Twilio did not place the call: its answer has no sid.")


class TelnyxCarrier(Carrier):
    def __init__(self, settings: CarrierSettings) -> None:
        super().__init__(Telnyx(settings.telnyx_public_key), settings.caller_id)
        self.can_dial = all((settings.telnyx_api_key, settings.telnyx_account_sid, settings.telnyx_application_sid))
        self._settings = settings

    async def request_call(self, leg: Leg) -> None:
        settings = self._settings
        url = f"{settings.telnyx_api_url.rstrip('/')}/v2/texml/Accounts/{settings.telnyx_account_sid}/Calls"
        body = _as_twilio_has_it(leg) | {
            "ApplicationSid": settings.telnyx_application_sid,
            "UrlMethod": "POST",  # or the application's own methods would apply
            "StatusCallbackMethod": "POST",
            "StatusCallbackEvent": "completed",
        }
        await _post(self, url, json=body, headers={"Authorization": f"Bearer {settings.telnyx_api_key}"})


class PlivoCarrier(Carrier):
    def __init__(self, settings: CarrierSettings) -> None:
        super().__init__(Plivo(settings.plivo_auth_token), settings.caller_id)
        self.can_dial, self._settings = bool(settings.plivo_auth_id), settings

    async def request_call(self, leg: Leg) -> None:
        settings = self._settings
        url = f"{settings.plivo_api_url.rstrip('/')}/v1/Account/{settings.plivo_auth_id}/Call/"
        body = {
            "from": leg.caller_id,
            "to": leg.number,
            "answer_url": leg.answered_url,
            "hangup_url": leg.ended_url,
            "ring_timeout": leg.ring_for,
        }
        await _post(self, url, json=body, auth=(settings.plivo_auth_id, settings.plivo_auth_token))


def _as_twilio_has_it(leg: Leg) -> dict[str, object]:
    return {
        "To": leg.number,
        "From": leg.caller_id,
        "Url": leg.answered_url,
        "StatusCallback": leg.ended_url,
        "Timeout": leg.ring_for,
    }


async def _post(carrier: Carrier, url: str, **request: Any) -> dict[str, Any]:
    try:
        return await fetch_json("POST", url, WITHIN_S, **request)
    except HttpFailure as error:
        raise NotPlaced(f"{carrier.title} did not place the call: {error}") from None
