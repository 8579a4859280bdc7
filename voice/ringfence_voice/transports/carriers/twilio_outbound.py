"""Placing a call through Twilio's REST API. When it is answered, Twilio posts to the usual webhook."""

import asyncio
import base64
from urllib.parse import urlencode

from ...common.http_client import HttpFailure, fetch_json
from ...server.context import NotPlaced, Site

WITHIN_S = 15.0


async def dial_by_twilio(site: Site, number: str) -> str:
    settings = site.settings
    if not settings.caller_id:
        raise NotPlaced("Twilio needs --caller-id, one of the account's numbers.")
    site.admission.promise("twilio", number)
    url = f"{settings.twilio_api_url.rstrip('/')}/2010-04-01/Accounts/{settings.twilio_account_sid}/Calls.json"
    form = urlencode({"To": number, "From": settings.caller_id, "Url": f"{site.url}/twilio/voice"}).encode()
    login = base64.b64encode(f"{settings.twilio_account_sid}:{settings.twilio_auth_token}".encode()).decode()
    try:
        return str(
            (await asyncio.to_thread(fetch_json, url, form, {"Authorization": f"Basic {login}"}, WITHIN_S))["sid"]
        )
    except (HttpFailure, KeyError) as error:
        raise NotPlaced(f"Twilio did not place the call: {error}") from None
