"""What the clients' own files cannot tell: which projects are set up, and what was there before."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from byheart.agents.setup.files import File
from byheart.errors import InvalidInput


def setup_folder() -> Path:
    """The same whatever `BYHEART_HOME` says, since committed commands name it."""
    return Path.home() / ".byheart"


class Ledger(BaseModel):
    projects: set[Path] = set()
    found_empty: dict[str, str] = {}
    """Uninstalling removes what it empties, except these folders, files and JSON containers."""

    @classmethod
    def load(cls) -> "Ledger":
        try:
            return cls.model_validate_json(_path().read_bytes())
        except FileNotFoundError:
            return cls()
        except (OSError, ValidationError):
            raise InvalidInput(f"Cannot read {_path()}. Delete it, and try again.") from None

    def save(self) -> None:
        file = File(_path())
        file.text = self.model_dump_json(indent=2) if self.projects or self.found_empty else None
        if file.change:
            setup_folder().mkdir(mode=0o700, exist_ok=True)
            file.save()


def _path() -> Path:
    return setup_folder() / "setup.json"
