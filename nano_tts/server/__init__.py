"""The HTTP and WebSocket API. The page uses only the names here: `Api`, and what its own routes need."""

from nano_tts.server.access import is_from_our_page
from nano_tts.server.account import Hold
from nano_tts.server.api import Api, LiveResponse, Wav
from nano_tts.server.app import api_routes
from nano_tts.server.caller import caller_of, is_owner
from nano_tts.server.connection import fit_uvicorn
from nano_tts.server.cors import AllowOrigins
from nano_tts.server.errors import NotFound, TooLarge, describe, explain
from nano_tts.server.hosting import collect_garbage_promptly, free_port, listen, log_to_stderr, warm_up_in_background
from nano_tts.server.ledger import Entry
from nano_tts.server.meter import Meter
from nano_tts.server.routing import (
    UNCACHED,
    ApiRoute,
    Json,
    bounded,
    error_response,
    keyless,
    misdirected,
    parse_object,
    read_json,
)
from nano_tts.server.temp_files import TempFile
from nano_tts.server.wyoming import WyomingServer

__all__ = [
    "UNCACHED",
    "AllowOrigins",
    "Api",
    "ApiRoute",
    "Entry",
    "Hold",
    "Json",
    "LiveResponse",
    "Meter",
    "NotFound",
    "TempFile",
    "TooLarge",
    "Wav",
    "WyomingServer",
    "api_routes",
    "bounded",
    "caller_of",
    "collect_garbage_promptly",
    "describe",
    "error_response",
    "explain",
    "fit_uvicorn",
    "free_port",
    "is_from_our_page",
    "is_owner",
    "keyless",
    "listen",
    "log_to_stderr",
    "misdirected",
    "parse_object",
    "read_json",
    "warm_up_in_background",
]
