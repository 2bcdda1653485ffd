"""The `nano-tts` command: chooses a subcommand, and turns however it ends into an exit status."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from nano_tts import __version__
from nano_tts.cli import console
from nano_tts.cli.interrupts import interruptible
from nano_tts.engines import EngineLoader
from nano_tts.errors import InvalidRequest, NanoTTSError
from nano_tts.serving.engine_thread import loading

# Each module has `add_arguments(parser)` and `run(args) -> int`. Only the one that is asked for is imported.
COMMANDS = {
    "say": ("nano_tts.cli.say", "Speak text into a file or a pipe."),
    "script": ("nano_tts.cli.script", "Find who speaks in a book, and write a script with a cast."),
    "voices": ("nano_tts.cli.voices", "Save, list and remove voices."),
    "serve": ("nano_tts.cli.serve", "Serve the studio and the speech API."),
    "cluster": ("nano_tts.cli.cluster", "Serve the speech API from Ray Serve replicas."),
    "check": ("nano_tts.cli.check", "Find out whether this install really speaks."),
    "bench": ("nano_tts.bench.command", "Measure speed, memory and precision."),
}

# The last two are what a shell reports for SIGINT and SIGPIPE.
FAILED, BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def run(argv: Sequence[str] | None = None, *, engine: EngineLoader | None = None) -> NoReturn:
    """`main`, as all that a process does. It does not wait for a model that is still loading."""
    status = main(argv, engine=engine)
    if loading:
        os._exit(status)
    sys.exit(status)


def main(argv: Sequence[str] | None = None, *, engine: EngineLoader | None = None) -> int:
    """Run a command and return its exit status. `NANO_TTS_DEBUG=1` lets an error through, with its traceback.

    `engine` loads the engine of `say` and `check`, in place of the one that the flags name.
    """
    console.prepare_streams()
    try:
        with interruptible():
            args = _parse(sys.argv[1:] if argv is None else argv)
            args.loader = engine
            status: int = args.run(args)
            sys.stdout.flush()
            return status
    except KeyboardInterrupt:
        console.tell("Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        _discard_stdout()
        return PIPE_CLOSED
    except Exception as error:
        if os.environ.get("NANO_TTS_DEBUG"):
            raise
        console.tell(f"error: {_describe(error)}")
        if isinstance(error, OSError):
            _discard_stdout()
        return BAD_INPUT if isinstance(error, InvalidRequest) else FAILED


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidRequest(f"{message}. See {self.prog} --help.")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="nano-tts", description="Fast, local text to speech and voice cloning.")
    parser.add_argument("--version", action="version", version=f"nano-tts {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in argv[:1]:
            module = import_module(module_name)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
            parser = command
    return parser.parse_args(argv[1:] if parser.get_default("run") else argv or ["--help"])


def _describe(error: Exception) -> str:
    if isinstance(error, NanoTTSError):
        return error.message
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return f"Unexpected {error!r}. Set NANO_TTS_DEBUG=1 for a traceback."


def _discard_stdout() -> None:
    """Let go of output that cannot be written. Python would try again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
