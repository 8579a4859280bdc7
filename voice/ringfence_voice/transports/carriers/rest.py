"""Placing a call through Twilio's REST API. When it is answered, Twilio posts to the usual webhook."""

from ...common.http_client import HttpFailure, fetch_json
from ..protocol import NotPlaced
from .settings import CarrierSettings
from .transport import Carrier
from .twilio import Twilio

WITHIN_S = 15.0


class TwilioCarrier(Carrier):
    def __init__(self, settings: CarrierSettings) -> None:
        super().__init__(Twilio(settings.twilio_auth_token))
        self.can_dial, self._settings = bool(settings.twilio_account_sid), settings

    async def dial(self, number: str) -> str:
        settings = self._settings
        if not settings.caller_id:
            raise NotPlaced("Twilio needs --caller-id, one of the account's numbers.")
        self.context.reserve_slot(number)
        url = f"{settings.twilio_api_url.rstrip('/')}/2010-04-01/Accounts/{settings.twilio_account_sid}/Calls.json"
        form = {"To": number, "From": settings.caller_id, "Url": self.webhook_url}
        login = (settings.twilio_account_sid, settings.twilio_auth_token)
        try:
            return str((await fetch_json("POST", url, WITHIN_S, data=form, auth=login))["sid"])
        except (HttpFailure, KeyError) as error:
            raise NotPlaced(f"Twilio did not place the call: {error}") from None
