"""The only way in which tests reach inside a client, for what no front door can show or cause."""

from dataclasses import replace

from byheart import Client


def app_of(memory):
    return memory._app


def engine_of(memory):
    return memory._app.engine


def caller_of(memory, **changes):
    return replace(memory._caller, **changes)


def context_of(memory):
    """As a call of this client would get it."""
    with memory._app.call(memory._caller, wait=0) as context:
        return context


def as_caller(memory, **changes):
    """A client on the same app, with these fields of its `Caller` changed."""
    return Client(memory._app, caller_of(memory, **changes))
