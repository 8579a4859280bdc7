"""The STUN and TURN servers that both ends of a call are told to use."""

import base64
import hmac
import secrets
import time
from typing import Any

from .settings import WebRtcSettings

LOGIN_LIFE_S = 6 * 3600  # a relay is renewed with the same login for as long as its call lasts


def ice_configuration(settings: WebRtcSettings) -> list[dict[str, Any]]:
    user, password = settings.turn_username, settings.turn_password
    if settings.turn_secret:
        user = f"{int(time.time()) + LOGIN_LIFE_S}:{secrets.token_hex(4)}"
        password = base64.b64encode(hmac.digest(settings.turn_secret.encode(), user.encode(), "sha1")).decode()
    login = {"username": user, "credential": password}
    return [{"urls": url} | (login if url.startswith("turn") else {}) for url in settings.ice_servers]
