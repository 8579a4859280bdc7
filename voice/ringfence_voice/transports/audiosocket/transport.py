import socket

from ..protocol import Transport, TransportContext
from .settings import AudioSocketSettings


class AudioSocket(Transport):
    name = "audiosocket"
    title = "AudioSocket"
    port_setting = "--audiosocket-port"
    checks_peers = True

    def __init__(self, settings: AudioSocketSettings) -> None:
        self.port, self._settings = settings.audiosocket_port, settings

    def start(self, context: TransportContext) -> None:
        from .calls import AudioSocketCalls

        self._calls = AudioSocketCalls(context, self._settings)
        context.add_routes(self._calls.routes())

    async def serve_connection(self, connection: socket.socket) -> None:
        await self._calls.serve(connection)
