"""Nano TTS in a browser: `Player` for any Gradio app, and `mount_studio` for any FastAPI app."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nano_tts.ui.app import mount_studio
    from nano_tts.ui.player import Player

__all__ = ["Player", "mount_studio"]


def __getattr__(name: str) -> object:
    """An app that only wants `Player` does not wait for the server's modules."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'player' if name == 'Player' else 'app'}"), name)
