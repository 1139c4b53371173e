"""Imports the part of the SDK that a server needs, in half the time that all of it takes."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

from pydantic import BaseModel


def import_server() -> None:
    # These two import the client, an HTTP stack and a second server, only to offer their names.
    for package in ("mcp", "mcp.server"):
        if package not in sys.modules:
            _enter_without_running(package)
    # The SDK declares some 500 models, of which a connection uses a dozen.
    BaseModel.model_config["defer_build"] = True
    try:
        import_module("mcp.server.lowlevel")
    finally:
        del BaseModel.model_config["defer_build"]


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
