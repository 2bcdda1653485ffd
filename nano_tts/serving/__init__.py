"""The live core: pieces in, chunks out, in order. It knows nothing of text, caches, Whisper, loudness or books."""

from nano_tts.serving.admission import Load
from nano_tts.serving.engine_thread import Status
from nano_tts.serving.host import Host
from nano_tts.serving.report import Report
from nano_tts.serving.session import Session

__all__ = ["Host", "Load", "Report", "Session", "Status"]
