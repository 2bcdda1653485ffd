"""Serve the studio and the speech API, as `nano-tts serve` does. `python app.py --help` lists the flags."""

import sys

from nano_tts.cli import main

if __name__ == "__main__":
    sys.exit(main(["serve", *sys.argv[1:]]))
