"""Serve the studio and the speech API. `python app.py --help` lists the flags."""

import argparse

from nano_tts.errors import NanoTTSError
from nano_tts.server.settings import Settings, add_engine_arguments, add_server_arguments

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serve the Nano TTS studio and its speech API.")
    add_engine_arguments(parser)
    add_server_arguments(parser)
    try:
        settings = Settings.from_args(parser.parse_args())
    except NanoTTSError as error:
        parser.exit(2, f"error: {error}\n")

    from nano_tts.ui.launch import serve  # Gradio takes seconds to import, which --help should not wait for.

    serve(settings)
