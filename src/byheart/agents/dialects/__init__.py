"""Each client's hook events, payloads and answers, as its differences from Claude Code's."""

from byheart.agents.dialects.clients import DIALECTS
from byheart.agents.dialects.dialect import Dialect

__all__ = ["DIALECTS", "Dialect"]
