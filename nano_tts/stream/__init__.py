"""The one path: a script gives a session its segments, seats are handed out, and events come back."""

from nano_tts.stream.admission import Load
from nano_tts.stream.asynchronous import AsyncReader, AsyncSpeechStream
from nano_tts.stream.blocking import SpeechStream
from nano_tts.stream.host import Host, Status
from nano_tts.stream.report import Report
from nano_tts.stream.script import SpeechRequest

__all__ = ["AsyncReader", "AsyncSpeechStream", "Host", "Load", "Report", "SpeechRequest", "SpeechStream", "Status"]
