from ..protocol import Transport, TransportContext
from .reach import reach_of
from .settings import WebRtcSettings


class WebRtc(Transport):
    name = "webrtc"
    title = "WebRTC"
    needs_api_key = True
    call_weight = 1.3  # Opus and encryption
    calls_per_remote_address = 10

    def __init__(self, settings: WebRtcSettings) -> None:
        self._settings = settings

    def describe(self) -> dict[str, str]:
        return {self.title: str(reach_of(self._settings))}

    def start(self, context: TransportContext) -> None:
        from .routes import webrtc_routes

        context.add_routes(webrtc_routes(context, self._settings))
