"""Long-term memory for AI coding agents. Start with `byheart.open()`."""

__version__ = "0.1.0"
__all__ = ["ByheartError", "Client", "open"]

# Every hook imports this module, so it loads nothing, not even `typing`, until asked.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from byheart.client import Client, open
    from byheart.errors import ByheartError
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'byheart' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module("byheart.client"), name)
