"""`python -m nano_tts` is the `nano-tts` command."""

import sys

from nano_tts.cli import main

if __name__ == "__main__":
    sys.exit(main())
