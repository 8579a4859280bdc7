import base64
from typing import Annotated

from pydantic import BeforeValidator, Field

from ...common.settings import HttpUrl, Secret, matching
from ..settings import PhoneSettings

Ed25519Key = Annotated[
    bytes, Field(min_length=32, max_length=32), BeforeValidator(lambda text: base64.b64decode(text, validate=True))
]
AccountId = Annotated[Secret, matching(r"[\w-]+")]  # it goes into a URL's path


class CarrierSettings(PhoneSettings):
    """Carriers"""

    twilio_auth_token: Secret = Field(
        "", validation_alias="TWILIO_AUTH_TOKEN", description="turns on POST /twilio/voice"
    )
    twilio_account_sid: AccountId = Field(
        "", validation_alias="TWILIO_ACCOUNT_SID", description="turns on calling out by Twilio"
    )
    twilio_api_url: HttpUrl = Field("https://api.twilio.com", description="where Twilio's REST API is")
    telnyx_public_key: Ed25519Key = Field(
        b"", validation_alias="TELNYX_PUBLIC_KEY", repr=False, description="in base64; turns on POST /telnyx/voice"
    )
    telnyx_api_key: Secret = Field("", validation_alias="TELNYX_API_KEY", description="for calling out by Telnyx")
    telnyx_account_sid: AccountId = Field(
        "", validation_alias="TELNYX_ACCOUNT_SID", description="the account's id, for calling out by Telnyx"
    )
    telnyx_application_sid: AccountId = Field(
        "", validation_alias="TELNYX_APPLICATION_SID", description="a TeXML application's id, for calling out by Telnyx"
    )
    telnyx_api_url: HttpUrl = Field("https://api.telnyx.com", description="where Telnyx's REST API is")
    plivo_auth_token: Secret = Field("", validation_alias="PLIVO_AUTH_TOKEN", description="turns on POST /plivo/voice")
    plivo_auth_id: AccountId = Field("", validation_alias="PLIVO_AUTH_ID", description="turns on calling out by Plivo")
    plivo_api_url: HttpUrl = Field("https://api.plivo.com", description="where Plivo's REST API is")
