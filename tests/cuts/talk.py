"""Connections to the servers of a round, and waiting for them."""
from __future__ import annotations

import asyncio
import time
from typing import Any, Awaitable, Callable

PORT = 6379
PATIENCE_SECONDS = 90


class Refused(Exception):
    """An error reply."""


class Stuck(Exception):
    """Something that should happen by itself did not."""


NO_ANSWER = (Refused, OSError, EOFError, asyncio.TimeoutError)


class Connection:
    """Connects when it is used. After anything but a reply, the command's outcome is open and it starts afresh."""

    def __init__(self, host: str) -> None:
        self.host = host
        self.streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def pipeline(self, *commands: tuple[object, ...]) -> list[Any]:
        try:
            replies = await asyncio.wait_for(self.exchange(commands), 10)
        except BaseException:
            self.close()
            raise
        for reply in replies:
            if isinstance(reply, Refused):
                raise reply
        return replies

    async def __call__(self, *words: object) -> Any:
        return (await self.pipeline(words))[0]

    async def exchange(self, commands: tuple[tuple[object, ...], ...]) -> list[Any]:
        reader, writer = self.streams = self.streams or await asyncio.open_connection(self.host, PORT)
        writer.write("".join(" ".join(map(str, words)) + "\r\n" for words in commands).encode())
        return [await read_reply(reader) for _ in commands]

    def close(self) -> None:
        if self.streams:
            self.streams[1].close()
        self.streams = None


async def read_reply(reader: asyncio.StreamReader) -> Any:
    line = (await reader.readuntil(b"\r\n")).decode()
    kind, rest = line[0], line[1:-2]
    if kind in "+-":
        return rest if kind == "+" else Refused(rest)
    number = int(rest)
    if kind == ":":
        return number
    if number < 0:
        return None
    if kind == "$":
        return (await reader.readexactly(number + 2))[:-2].decode()
    return [await read_reply(reader) for _ in range(number)]


async def until(what: str, holds: Callable[[], Awaitable[object]]) -> None:
    deadline, last_error = time.monotonic() + PATIENCE_SECONDS, ""
    while time.monotonic() < deadline:
        try:
            if await holds():
                return
        except NO_ANSWER as error:
            last_error = f" ({error!r})"
        await asyncio.sleep(0.2)
    raise Stuck(f"waited {PATIENCE_SECONDS} s until {what}{last_error}")
