"""A request in flight: its pieces and pauses in order, as chunks of sound."""

from nano_tts.stream.asynchronous import AsyncSpeechStream
from nano_tts.stream.blocking import SpeechStream
from nano_tts.stream.report import Report
from nano_tts.stream.writing import Writing

__all__ = ["AsyncSpeechStream", "Report", "SpeechStream", "Writing"]
