"""Answers a hook: its client's dialect on the outside, the one core within."""

from __future__ import annotations

from os.path import isdir
from pathlib import Path
from typing import TYPE_CHECKING

from byheart.agents.dialects.clients import dialect_of
from byheart.agents.dialects.payloads import parse
from byheart.delivery.hooks import respond
from byheart.memory.context import Context

if TYPE_CHECKING:
    from byheart.host.host import Host, Message


def answer(host: Host, request: Message) -> bytes:
    client, payload = request["client"], parse(request["payload"])
    dialect = dialect_of(client, payload)
    if (event := dialect.read(client, payload)) is None:
        return b""
    folder = Path(request["folder"], event.folder)
    folder = next(filter(isdir, (folder, *folder.parents)))  # the agent may have removed it
    context = Context(host.engine(), host.caller({**request, "project_dir": str(folder)}))
    reply = respond(context, event, request["deadline"])
    if event.moment in ("start", "prompt") and context.policy != "off" and "alone" not in request:
        host.warm_up()
    return dialect.write(payload, reply)
