"""The `markova` command: it parses, calls, and prints."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from io import TextIOWrapper
from itertools import chain, islice
from pathlib import Path

from cyclopts import App, CycloptsError, Parameter

from markova import __version__
from markova.cli.answer import check_targets, deliver
from markova.data.errors import ConvergenceError, InputError, MissingExtraError

# Each is the function of that name in the module of that name. It takes `outputs` and returns an Answer.
# Or it is an App of such functions.
_COMMANDS = {
    "fit": "Fit a model to the sequences in a file.",
    "analyze": "Analyse a chain from a matrix file or a saved model.",
    "sample": "Draw sequences from a model.",
    "decode": "Find the hidden states of sequences.",
    "rank": "Rank the nodes of a graph by PageRank.",
    "attribute": "Share conversions among marketing channels.",
    "solve": "Find the best policy of a decision process.",
    "infer": "Query a Bayesian network or a Markov random field.",
    "lm": "Train and use language models, and profile DNA.",
    "segment": "Cut Chinese text into words.",
    "tag": "Tag words with their parts of speech.",
    "pinyin": "Turn pinyin into Chinese characters.",
    "align": "Align the words of translated sentences.",
    "speech": "Train a speech recogniser, and turn audio into words.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 2 for bad input, 1 for a job that cannot finish, and 130 after Ctrl-C."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except (InputError, CycloptsError, MissingExtraError) as error:
        return _fail(str(error), 2)
    except ConvergenceError as error:
        return _fail(str(error), 1)
    except MemoryError:
        return _fail("There is not enough memory for this job.", 1)
    except KeyboardInterrupt:
        return _fail("Stopped.", 130)
    except BrokenPipeError:  # as after `| head`; Python would complain again on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 0


def application() -> App:
    """All the commands. Each one's module loads when it is asked for."""
    app = App(
        "markova",
        help="Markov models that are right by default and fast.",
        version=__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=(), show_default=lambda default: default or None),
    )
    for order, (name, summary) in enumerate(_COMMANDS.items()):
        app.command(f"markova.cli.{name}:{name}", name=name, help=summary, sort_key=order)
    return app


def _run(arguments: Sequence[str]) -> None:
    command, bound, _ = application().parse_args(arguments, print_error=False, exit_on_error=False)
    bound.apply_defaults()
    if "outputs" not in bound.arguments:  # --help or --version
        command(*bound.args, **bound.kwargs)
        return
    outputs = bound.arguments["outputs"]
    given = [
        part for value in bound.arguments.values() for part in (value if type(value) is tuple else [value])
    ]
    check_targets(outputs, [path.expanduser() for path in given if isinstance(path, Path)])
    typing = any(str(part) == "-" for part in given) and sys.stdin.isatty()
    with ExitStack() as stack, ExitStack() as display:
        if sys.stderr.isatty() and not typing:
            from markova.data.terminal import on_terminal

            display.enter_context(on_terminal())
        if outputs.threads is not None:
            from markova.data.parallel import threads

            stack.enter_context(threads(outputs.threads))
        if "cluster" in bound.arguments:
            stack.enter_context(bound.arguments["cluster"].joined())
        lines = deliver(command(*bound.args, **bound.kwargs), outputs)
        first = list(islice(lines, 1))
        display.close()  # it would draw over the answer
        sys.stdout.writelines(f"{line}\n" for line in chain(first, lines))


def _fail(message: str, status: int) -> int:
    from markova.data.display import printable

    print("markova:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    return status
