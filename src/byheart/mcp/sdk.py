"""Imports the part of the SDK that a server needs, in half the time that all of it takes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

from pydantic import BaseModel, TypeAdapter

from byheart.relay.tuning import importing


def import_server() -> None:
    # These two import the client, an HTTP stack and a second server, only to offer their names.
    for package in ("mcp", "mcp.server"):
        if package not in sys.modules:
            _enter_without_running(package)
    with importing(), _validators_deferred():
        import_module("mcp.server.lowlevel")
    import_module("mcp_types").jsonrpc_message_adapter.rebuild()  # before threads share it


@contextmanager
def _validators_deferred() -> Iterator[None]:
    """The SDK declares some 500 models, of which a connection uses a dozen."""
    # Adapters have no public default. Should pydantic drop this name, only time is lost.
    adapter: Any = TypeAdapter
    usual = vars(adapter).get("_defer_build")
    BaseModel.model_config["defer_build"] = adapter._defer_build = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
        adapter._defer_build = usual


def _enter_without_running(name: str) -> None:
    """Make a package's modules importable. It runs once someone asks for one of its own names."""
    spec = find_spec(name)
    assert spec is not None
    package = sys.modules[name] = module_from_spec(spec)

    def run_and_get(attribute: str) -> Any:
        if vars(package).pop("__getattr__", None) and spec.loader:
            spec.loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = run_and_get
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, package)
