"""Bringing in what other programs, and byheart itself, wrote. One pipeline, a reader a format."""

from byheart.exchange.importing.own import Intake, import_export

__all__ = ["Intake", "import_export"]
