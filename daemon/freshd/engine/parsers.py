"""A pool of replaceable processes that read pages and listings, so that no page can stall the loop."""

import asyncio
import os
import pickle
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from freshd.model.errors import UnreadableError

PAGE_CPU = 2.0  # seconds
LISTING_CPU = 60.0
_MOST = 8  # more than one loop can keep busy
_FROZEN = 20  # times its CPU limit, in wall time: the process has been stopped

T = TypeVar("T")


class Parsers:
    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._room = asyncio.Semaphore(min(max(cores, 2), _MOST))  # two, so that one bad page leaves another free
        self._idle: list[Process] = []

    async def run(self, cpu_seconds: float, function: Callable[..., T], *arguments: Any) -> T:
        """Raises UnreadableError if the call does, or passes a limit."""
        request = pickle.dumps((function, arguments, cpu_seconds), pickle.HIGHEST_PROTOCOL)
        async with self._room:
            for _ in range(2):  # the process may have been killed for reasons of its own
                process = self._idle.pop() if self._idle else await _spawn()
                reply = await self._call(process, request, cpu_seconds)
                if reply or process.returncode != -signal.SIGKILL:
                    break
        if reply is None and process.returncode == -signal.SIGPROF:
            raise UnreadableError(f"reading it takes more than the limit of {cpu_seconds:g} CPU-seconds")
        if reply is None:
            raise UnreadableError(f"the parser process died on it (status {process.returncode}), perhaps out of memory")
        result: T = reply[0]
        if reply[1]:
            raise reply[1]
        return result

    async def _call(self, process: Process, request: bytes, cpu_seconds: float) -> tuple[Any, Exception | None] | None:
        assert process.stdin and process.stdout
        retiring = True
        try:
            async with asyncio.timeout(cpu_seconds * _FROZEN):
                process.stdin.write(len(request).to_bytes(4) + request)
                size = int.from_bytes(await process.stdout.readexactly(4))
                result, error, retiring = pickle.loads(await process.stdout.readexactly(size))
                return result, error
        except EOFError:
            await process.wait()  # for its own status, which a kill could hide
            return None
        except (OSError, RuntimeError):
            return None
        finally:
            if retiring:
                await _end(process)
            else:
                self._idle.append(process)

    async def close(self) -> None:
        while self._idle:
            await _end(self._idle.pop())


async def _spawn() -> Process:
    return await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", "freshd.engine.worker", stdin=PIPE, stdout=PIPE, limit=1 << 22
    )


async def _end(process: Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    if process.stdin:
        process.stdin.close()
    await process.wait()
