"""The `byheart` command. What agents start goes straight to the relay, which loads in no time."""

import sys


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"] and not {"-h", "--help"} & set(arguments):
        from byheart.relay import hook

        hook.run("".join(arguments[1:2]))  # a usage error would exit 2, which blocks the agent
    if arguments[:1] == ["mcp"]:
        from byheart.relay import stdio

        if (options := stdio.plain_options(arguments[1:])) is not None:
            stdio.serve(**options)

    from byheart.cli import run

    run()


if __name__ == "__main__":
    main()
