"""From a request and its text to a stream of sound, for a thread or for an event loop."""

from nano_tts.streaming.asynchronous import AsyncSpeechStream
from nano_tts.streaming.blocking import SpeechStream
from nano_tts.streaming.pipeline import Pipeline
from nano_tts.streaming.request import SpeechRequest

__all__ = ["AsyncSpeechStream", "Pipeline", "SpeechRequest", "SpeechStream"]
