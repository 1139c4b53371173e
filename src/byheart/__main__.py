"""The `byheart` command. What agents start goes straight to the relay, which loads in no time."""

import os
import sys

from byheart.relay.home import absolute
from byheart.relay.variables import FILE_OPTIONS


def main() -> None:
    arguments = _without_files(sys.argv[1:])
    if arguments[:1] == ["hook"] and not {"-h", "--help"} & set(arguments):
        from byheart.relay import hook

        hook.run("".join(arguments[1:2]))  # a usage error would exit 2, which blocks the agent
    if arguments[:1] == ["mcp"]:
        from byheart.relay import stdio

        if (options := stdio.plain_options(arguments[1:])) is not None:
            stdio.serve(**options)

    from byheart.relay.tuning import tune_process

    tune_process()
    from byheart.cli import run

    run()


def _without_files(arguments: list[str]) -> list[str]:
    """Takes `--config` and `--env-file` from before the command, and from after `mcp` or `hook`."""
    rest: list[str] = []
    words = iter(arguments)
    for word in words:
        is_ours = word in FILE_OPTIONS and rest[:1] in ([], ["mcp"], ["hook"])
        if is_ours and (path := next(words, None)):
            os.environ[FILE_OPTIONS[word]] = absolute(path)
        else:
            rest.append(word)
    return rest


if __name__ == "__main__":
    main()
