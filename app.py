"""Serve the studio and the speech API, as `nano-tts serve` does. `python app.py --help` lists the flags."""

import sys

from nano_tts.cli import run

if __name__ == "__main__":
    run(["serve", *sys.argv[1:]])
