"""What happens in a conversation and what is said back, in no client's dialect."""

from dataclasses import dataclass
from functools import cached_property

from byheart.clients.dialects import Moment
from byheart.history.commands import CommandRun


@dataclass(frozen=True)
class HookEvent:
    """One call of a hook."""

    moment: Moment
    client: str
    session: str
    agent: str = ""
    """The subagent's id, if any. A subagent has a context of its own."""
    folder: str = ""
    text: str = ""
    """The prompt, the final answer, the summary at compaction, or what a tool printed."""
    command: str = ""
    files: tuple[str, ...] = ()
    writes: bool = False
    """Whether the tool changes `files`."""
    failed: bool | None = False
    """None where the client does not say."""
    can_inject: bool = True
    can_stop: bool = False
    transcript: str = ""
    """The path of the client's own record of the conversation."""
    may_be_first: bool = False
    """Whether this stands for the conversation's start too, in a client that reports none."""
    call: str = ""
    """The client's id of the tool call, if it gives one."""

    @property
    def conversation(self) -> str:
        return f"{self.session}/{self.agent}" if self.agent else self.session

    @cached_property
    def run(self) -> CommandRun:
        return CommandRun.read(self.command, self.text, failed=self.failed)


@dataclass(frozen=True, slots=True)
class Reply:
    """A hook's answer."""

    context: str = ""
    """For the model."""
    stop: bool = False
    """Whether the call is stopped, with `context` as the reason."""
    announcement: str = ""
    """For the user."""
