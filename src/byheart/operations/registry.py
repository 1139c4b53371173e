"""Declaring an operation, and running it for a caller."""

from __future__ import annotations

import inspect
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model

from byheart.app import App
from byheart.errors import (
    ByheartError,
    Conflict,
    InvalidInput,
    ModelUnavailable,
    NotAllowed,
    StoreError,
)
from byheart.memory.context import Caller, Context
from byheart.mirror import CALL_SECONDS
from byheart.operations.arguments import Arguments, parse

log = logging.getLogger(__name__)


def failure_text(error: Exception, what: str, *, discreet: bool = False) -> str:
    """The message for a failed call. An unexpected failure is also logged.

    With `discreet`, it names no file or database of this machine.
    """
    if discreet and not isinstance(error, Conflict) and (part := _failed_part(error)):
        log.error("%s failed: %s", what, error, exc_info=None if part != "code" else error)
        return f"The server's {part} failed. Try again, or ask its operator to read the log."
    if isinstance(error, ByheartError):
        return str(error)
    log.error("%s failed", what, exc_info=error)
    return f"byheart failed with {error!r}. Run `byheart doctor`."


def _failed_part(error: Exception) -> str | None:
    """What failed on the server, or None if the fault is the caller's."""
    if isinstance(error, StoreError):
        return "store"
    if isinstance(error, ModelUnavailable):
        return "model"
    return None if isinstance(error, ByheartError) else "code"


def tell_of_outbox(context: Context) -> None:
    mirror = context.engine.mirror
    if mirror and context.caller.operator and (refusal := mirror.outbox().refusal()):
        context.notice(refusal)


Toolset = Literal["core", "sessions", "tapes", "cognition", "consolidation", "project", "manage"]
TOOLSETS: tuple[Toolset, ...] = get_args(Toolset)

ProjectArgument = Annotated[
    str | Path | None, Field(description="Folder or name, if not the current one")
]


class Result(BaseModel):
    """What an operation returns."""

    model_config = ConfigDict(defer_build=True)

    notices: list[str] = Field(default_factory=list)

    def text(self) -> str:
        """The answer for a terminal and for core MCP tools, without notices. Others get JSON."""
        return self.model_dump_json(exclude={"notices"})

    def answer(self) -> str:
        return "\n".join([self.text(), *(f"Note: {notice}" for notice in self.notices)])


@dataclass(frozen=True)
class Command:
    """A `byheart` command that runs an operation. Run `scripts/reference.py` after a change.

    Each argument of the operation becomes an option, with its description, default and choices.
    Fields that name several arguments separate them with spaces.
    """

    name: str
    """One word, or a group's name and one more: "tags list"."""
    positional: str = ""
    """The arguments that are not options, in order. "query..." takes a text as several words."""
    summary: str = ""
    """The help, where the operation's description does not suit a person."""
    omit: str = ""
    require: str = ""
    """Arguments that the command needs, though the operation does not."""
    spell: Mapping[str, str] = field(default_factory=dict)
    """By argument, its flags and placeholder: "--by ID"."""
    help: Mapping[str, str] = field(default_factory=dict)
    """By argument, in place of its description."""
    comma_separated: str = ""
    """The lists that are given as a,b, rather than by repeating the option."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Arguments that always have this value."""
    fails_if: str = ""
    """A field of the result that makes the exit status 1, unless it is empty."""


@dataclass(frozen=True)
class Operation:
    """A function that every surface offers: MCP, REST, the command line and the Python API."""

    function: Callable[..., Result]
    toolset: Toolset | None
    read_only: bool
    destructive: bool
    idempotent: bool
    needs_tree: bool
    slow: bool
    aliases: Mapping[str, str]
    reads: Callable[[Any], bool] | None = None
    """Tells from its arguments that a call only reads, for an operation that can also write."""
    also: Toolset | None = None
    """A second toolset that lists it."""
    commands: Sequence[Command] = ()
    is_poll: bool = False
    """Whether pages ask it on a timer. Then it is left out of the usage counters."""

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def arguments(self) -> type[Arguments]:
        """The function's parameters, and `project`, which every operation takes."""
        base: type[Arguments] = Arguments
        fields: dict[str, Any] = {}
        for name, (hint, default) in self._parameters.items():
            if name == self._group:
                base = hint
            else:
                fields[name] = (hint, default)
        fields.setdefault("project", (ProjectArgument, None))
        model: type[Arguments] = create_model(self.name, __base__=base, **fields)
        model.aliases = {**base.aliases, **self.aliases}
        return model

    def run(
        self,
        app: App,
        caller: Caller,
        given: Mapping[str, Any],
        progress: Callable[[float], object] | None = None,
    ) -> Result:
        try:
            arguments = parse(self.arguments, given)
        except InvalidInput:
            app.services.counters.add(self.name, None, 0, failed=True)
            raise
        if project := vars(arguments)["project"]:
            caller = replace(caller, project=project)
        if self.needs_tree and caller.folder is None:
            raise NotAllowed(f"{self.name} reads local files, so it runs only on your own machine.")
        values = {
            name: arguments if name == self._group else getattr(arguments, name)
            for name in self._parameters
        }
        with app.call(
            caller,
            "" if self.is_poll else self.name,
            writes=not (self.read_only or (self.reads and self.reads(arguments))),
            wait=math.inf if self.slow else CALL_SECONDS,  # for as long as the database answers
            slow=self.slow,
            shows_notices=True,
            progress=progress,
        ) as context:
            result = self.function(context, **values)
        result.notices = [*result.notices, *context.notices]
        return result

    @cached_property
    def _parameters(self) -> dict[str, tuple[Any, Any]]:
        hints = get_type_hints(self.function, include_extras=True)
        _, *parameters = inspect.signature(self.function).parameters.values()
        return {
            parameter.name: (
                hints[parameter.name],
                ... if parameter.default is parameter.empty else parameter.default,
            )
            for parameter in parameters
        }

    @cached_property
    def _group(self) -> str | None:
        for name, (hint, _) in self._parameters.items():
            if isinstance(hint, type) and issubclass(hint, Arguments):
                return name
        return None


DECLARED: list[Operation] = []
"""The operations of the modules imported so far. `byheart.catalog` imports and lists them."""

Function = TypeVar("Function", bound=Callable[..., Result])


def operation(
    toolset: Toolset | None,
    *,
    read_only: bool = False,
    destructive: bool = False,
    idempotent: bool = False,
    needs_tree: bool = False,
    slow: bool = False,
    aliases: Mapping[str, str] | None = None,
    reads: Callable[[Any], bool] | None = None,
    also: Toolset | None = None,
    commands: Sequence[Command] = (),
    is_poll: bool = False,
) -> Callable[[Function], Function]:
    """Declare `function(context, ...)`. Its docstring is the tool's description.

    A parameter typed as a subclass of Arguments stands for all of that class's fields; write
    `Model | None` for a nested object. With no toolset, it is never an MCP tool. An idempotent
    operation is retried after a lost connection. A slow one does not hold up background work or
    its connection's other calls.
    """

    def declare(function: Function) -> Function:
        marks = (read_only, destructive, idempotent or read_only, needs_tree, slow)
        DECLARED.append(
            Operation(function, toolset, *marks, aliases or {}, reads, also, commands, is_poll)
        )
        return function

    return declare
