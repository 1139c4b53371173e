"""What the results of operations are made of."""

from pydantic import BaseModel

from byheart.operations.registry import Result


class Part(BaseModel, defer_build=True):
    """An object inside a result. It is built on first use, so that a start does not pay for it."""


class Figures(Result):
    def text(self) -> str:
        fields = self.model_dump(mode="json", exclude={"notices"})
        return "\n".join(f"{name}: {value}" for name, value in fields.items() if value != [])
