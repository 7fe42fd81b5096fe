"""The `ratiolearn` command. A command imports torch only when it runs, so that help is quick."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version

from ratiolearn.cli import reproduce

INTERRUPTED = 130


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="ratiolearn",
        description="Nonlinear ICA by robust density ratio estimation.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=f"ratiolearn {version('ratiolearn')}")
    commands = top.add_subparsers(title="commands", dest="command", required=True)
    for module in (reproduce,):
        command = commands.add_parser(
            module.__name__.rpartition(".")[2],
            help=module.SUMMARY,
            description=module.SUMMARY,
            epilog=module.EXAMPLES,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.add_argument("--quiet", action="store_true", help="show only warnings and errors")
        command.set_defaults(run=module.run)
    return top


def main(arguments: Sequence[str] | None = None) -> None:
    options = parser().parse_args(arguments)
    try:
        options.run(options)
    except (ValueError, OSError) as error:
        sys.exit(f"ratiolearn: {error}")
    except KeyboardInterrupt:
        print("\nratiolearn: interrupted.", file=sys.stderr)
        sys.exit(INTERRUPTED)
