"""Counts a call once where an OpenEnv client and its server are both in the run: at the client.

The two may be in different processes, and nothing is added to their messages. So a client leaves a
mark in the run's folder that is named after its connection's ports, and the server looks for it.
A server's other callers leave none, so their calls are counted at the server.
"""

from __future__ import annotations

import contextlib
import functools
import os
import weakref
from types import ModuleType
from typing import Any

from envprobe.recording import executors, imports, session
from envprobe.recording.calls import THREAD

_FOLDER = "connections"
_announced: weakref.WeakSet[object] = weakref.WeakSet()


def install() -> None:
    """Hook each side's websockets, in a process that imports that side of OpenEnv."""
    imports.after_import("openenv.core.env_client", _hook_client)
    imports.after_import("openenv.core.env_server.http_server", _hook_server)


def _hook_client(_: ModuleType) -> None:
    def hook(module: ModuleType) -> None:
        send = module.ClientConnection.send

        @functools.wraps(send)
        async def announce_and_send(connection: Any, *args: object, **kwargs: object) -> object:
            # A muted call is that of a server's env, which may be the client of another server.
            if connection not in _announced and (THREAD.call is not None or THREAD.muted):
                _announced.add(connection)
                _announce(connection.local_address, connection.remote_address)
            return await send(connection, *args, **kwargs)

        module.ClientConnection.send = announce_and_send

    imports.after_import("websockets.asyncio.client", hook)


def _hook_server(_: ModuleType) -> None:
    def hook(module: ModuleType) -> None:
        receive = module.WebSocket.receive

        @functools.wraps(receive)
        async def receive_and_look(websocket: Any) -> object:
            message = await receive(websocket)
            client, server = websocket.scope.get("client"), websocket.scope.get("server")
            if not THREAD.muted and _take_announcement(client, server):
                THREAD.muted = True  # for the rest of the task that serves this connection
                executors.follow_calls()
            return message

        module.WebSocket.receive = receive_and_look

    imports.after_import("starlette.websockets", hook)


def _announce(client: object, server: object) -> None:
    if path := _path_of(client, server):
        with contextlib.suppress(OSError):
            os.makedirs(path)


def _take_announcement(client: object, server: object) -> bool:
    """It is removed, since a later connection may get the same ports."""
    if path := _path_of(client, server):
        with contextlib.suppress(OSError):
            os.rmdir(path)
            return True
    return False


def _path_of(client: object, server: object) -> str | None:
    match client, server:
        case [_, int(client_port), *_], [_, int(server_port), *_]:
            return os.path.join(session.require().folder, _FOLDER, f"{client_port} {server_port}")
    return None
