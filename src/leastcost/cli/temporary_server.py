"""Prefect's server for one command, as a program: `python -m leastcost.cli.temporary_server SOCKET`.

Prefect's own starter would make the command import the whole server too, and then wait idle for it.
"""

import asyncio
import gc
import os
import socket
import sys


async def serve(listener: socket.socket) -> None:
    from prefect.settings import get_current_settings

    # A profile names a server. The command starts this one before it knows that.
    if (settings := get_current_settings()).api.url:
        return

    import uvicorn
    from prefect.server.api.server import create_app

    from leastcost.cli.prefect_session import one_start_at_a_time

    server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=True, final=True), log_level="error"))
    with one_start_at_a_time(settings.home):
        running = asyncio.create_task(server.serve([listener]))
        while not (server.started or running.done()):
            await asyncio.sleep(0.02)
    gc.freeze()
    gc.enable()
    await running


if __name__ == "__main__":
    # Imports make next to no garbage, and looking for it takes a sixth of their time.
    gc.disable()
    asyncio.run(serve(socket.socket(fileno=int(sys.argv[1]))))
    # Unloading the server's modules would keep the command waiting for another second.
    os._exit(0)
