"""`nano-tts serve`: the same server as `python app.py`."""

import argparse
import sys
from importlib import import_module

from nano_tts.settings import Settings, add_engine_arguments, add_server_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_engine_arguments(parser)
    add_server_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = Settings.from_args(args)
    import_gradio_without_mcp()  # It takes seconds, which --help should not wait for.

    from nano_tts.ui.launch import serve

    serve(settings)
    return 0


def import_gradio_without_mcp() -> None:
    """Gradio imports the MCP library for a server of its own, which we never start, and which is then unusable.

    So this is only for a process that is ours.
    """
    if "mcp" not in sys.modules:
        sys.modules["mcp"] = None  # type: ignore[assignment]
        try:
            import_module("gradio")
        finally:
            del sys.modules["mcp"]
