"""Clips that clients send inline, as base64."""

import re
from urllib.parse import unquote

import pybase64

from nano_tts.errors import InvalidRequest

_CURE = "Send the file's content as base64, or as a data URL such as data:audio/wav;base64,UklGR…"
# MP3 frames encode to "//u…", so a leading slash alone does not make a path. Dots, colons and backslashes do.
_LOCATION = re.compile(r"[.:\\~]|^/(?![/+])")


def decode_data_url(value: str) -> bytes:
    """The bytes of a data URL or of bare base64, with or without line breaks and padding. Nothing is ever opened."""
    payload = value.strip()
    if payload[:5].lower() == "data:":
        # The last comma, since a type may hold one: video/webm;codecs=vp8,opus.
        header, _, payload = payload.rpartition(",")
        if not header.rstrip().lower().endswith("base64"):
            raise InvalidRequest(f"The clip's data URL is not marked as base64. {_CURE}", param="ref_audio")
    elif _LOCATION.search(payload[:4096]):
        raise InvalidRequest(f"The clip must be inline data, never a path or URL. {_CURE}", param="ref_audio")

    try:
        digits = unquote(payload).replace("-", "+").replace("_", "/").rstrip("= \t\r\n")
        content = pybase64.b64decode(digits, padded=False, ignorechars=b" \t\r\n")
    except ValueError:
        raise InvalidRequest(f"The clip is not valid base64. {_CURE}", param="ref_audio") from None
    if not content:
        raise InvalidRequest(f"The clip is empty. {_CURE}", param="ref_audio")
    return content
