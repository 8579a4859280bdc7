from pydantic import Field

from ...common.settings import PortNumber
from ..settings import PhoneSettings


class AudioSocketSettings(PhoneSettings):
    """Asterisk"""

    audiosocket_port: PortNumber | None = Field(None, description="turns on Asterisk's AudioSocket on this port")
