"""aiohttp on uvloop, asking conditionally and recording nothing: bare.py URLS ETAG"""

import asyncio
import sys
from pathlib import Path

import aiohttp
import uvloop


async def main(urls, etag):
    async def work():
        for url in urls:
            async with session.get(url, headers={"If-None-Match": etag}) as reply:
                assert reply.status == 304

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(work() for _ in range(32)))


uvloop.run(main(iter(Path(sys.argv[1]).read_text().split()), sys.argv[2]))
