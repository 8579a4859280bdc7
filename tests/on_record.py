"""What a running server's record says of a call."""

import asyncio
import re
from urllib.parse import quote

import aiohttp

from support import until


async def read_record(server, path, condition=lambda _: True, key=None):
    """The answer to `GET /record/PATH`, once there is one and it meets the condition."""
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {key}"} if key else {}) as http:
        async with asyncio.timeout(90):
            while True:
                async with http.get(f"{server.url}/record/{path}") as response:
                    assert response.status in (200, 404), await response.text()
                    if response.status == 200 and condition(found := await response.json()):
                        return found
                await asyncio.sleep(0.1)


def calls_started(server):
    return re.findall(r"call (\S+): started", server.log)


async def call_on_record(server, call_id=None, *, turns=0, ended=False, key=None):
    """By default the latest call to start. A turn is on record once its reply has been heard or cut off."""
    call_id = call_id or (await until(lambda: calls_started(server)))[-1]

    def is_ready(call):
        call["turns"] = [each for each in call["timeline"] if each["type"] == "turn" and not each["superseded"]]
        return len(call["turns"]) >= turns and (call["ended_at"] or not ended)

    return await read_record(server, f"calls/{quote(call_id, safe='')}", is_ready, key)
