"""Says so whenever search by meaning is missing or incomplete."""

from collections.abc import Sequence

from byheart.errors import ModelUnavailable
from byheart.memory.context import Context
from byheart.memory.shared import stored_spaces

MODEL_MISSING = "The model is not on this machine yet: `byheart model fetch` downloads it."


def try_model(context: Context) -> None:
    """Raises ModelUnavailable unless it loads and runs."""
    context.engine.model.load().encode("A sentence to prove that the model runs.")


def explain_missing_model(context: Context, error: ModelUnavailable | None = None) -> None:
    if error:
        (cause,) = context.told([str(error)])
    elif context.engine.downloads.running:
        cause = "The model is being downloaded."
    else:
        cause = MODEL_MISSING
    context.notice(f"Search by meaning is not ready, so only keywords match. {cause}")


def explain_backlog(context: Context, spaces: Sequence[str]) -> None:
    """Count what has no vector yet, and see that it gets one."""
    engine = context.engine
    if waiting := sum(engine.indexes[space].unembedded_count() for space in spaces):
        engine.backlog.wake(stored_spaces(spaces))
        context.notice(
            f"Search by meaning is incomplete: {waiting:,} still to be embedded, "
            "which only keywords match until then."
        )
