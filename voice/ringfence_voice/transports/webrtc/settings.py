from typing import Self

from pydantic import Field, model_validator

from ringfence import RingfenceError

from ...common.settings import CommaSeparated, Secret, quoted
from ..settings import LineSettings


class WebRtcSettings(LineSettings):
    """WebRTC"""

    ice_servers: CommaSeparated[str] = Field((), description="STUN and TURN URLs, with commas between")
    turn_username: str = Field("", description="user name for the TURN server")
    turn_password: str = Field("", repr=False, description="password for the TURN server")
    turn_secret: Secret = Field("", description="in place of those, coturn's static-auth-secret")

    @model_validator(mode="after")
    def _check_ice_servers(self) -> Self:
        for url in self.ice_servers:
            if not url.startswith(("stun:", "turn:", "turns:")):
                raise RingfenceError(f"--ice-servers takes stun:, turn: and turns: URLs, not {quoted(url)}.")
        return self
