"""`nano-tts serve`: the same server as `python app.py`."""

import argparse

from nano_tts.settings import Settings, add_engine_arguments, add_server_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_engine_arguments(parser)
    add_server_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = Settings.from_args(args)

    from nano_tts.ui.launch import serve  # Gradio takes seconds to import, which --help should not wait for.

    serve(settings)
    return 0
