"""`--wyoming PORT`: the Wyoming protocol's text to speech, for Home Assistant."""

from nano_tts.server.wyoming.server import WyomingServer

__all__ = ["WyomingServer"]
