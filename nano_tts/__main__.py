"""`python -m nano_tts` is the `nano-tts` command."""

from nano_tts.cli import run

if __name__ == "__main__":
    run()
