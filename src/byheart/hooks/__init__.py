"""Agent hooks: what is delivered to an agent unasked, and what is captured from it."""

from byheart.hooks.dialects import DIALECTS, Dialect

__all__ = ["DIALECTS", "Dialect"]
