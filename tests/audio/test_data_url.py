import base64
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nano_tts.audio import decode_data_url
from nano_tts.errors import InvalidRequest

SPELLINGS = [
    lambda content: base64.b64encode(content).decode(),
    lambda content: base64.b64encode(content).decode().rstrip("="),
    lambda content: base64.encodebytes(content).decode().replace("\n", "\r\n"),
    lambda content: base64.urlsafe_b64encode(content).decode(),
    lambda content: quote(base64.b64encode(content), safe=""),
]
PREFIXES = [
    "",
    "data:audio/wav;base64,",
    "data:audio/webm;codecs=opus;base64,",
    "data:video/webm; codecs=vp8,opus;base64,",
    " DATA:;BASE64,",
]


@given(
    start=st.sampled_from([b"RIFF", b"\xff\xfb\x90", b"\xff\xf1\x4c", b"\xff\xe3\x18", b"\0\0\0 ftyp"]),
    rest=st.binary(max_size=200),
    spell=st.sampled_from(SPELLINGS),
    prefix=st.sampled_from(PREFIXES),
)
def test_every_spelling_gives_the_same_bytes(start, rest, spell, prefix):
    assert decode_data_url(prefix + spell(start + rest)) == start + rest


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("https://example.com/me.wav", "never a path or URL"),
        ("file:///clips/me", "never a path or URL"),
        ("/clips/me", "never a path or URL"),
        ("me.wav", "never a path or URL"),
        ("C:\\clips\\me", "never a path or URL"),
        ("data:audio/wav,RIFF", "not marked as base64"),
        ("data:audio/wav;base64", "not marked as base64"),
        ("data:audio/wav;base64,", "empty"),
        ("", "empty"),
        ("data:audio/wav;base64,Ukl*GR", "not valid base64"),
        ("UklGR", "not valid base64"),
        ("你好", "not valid base64"),
    ],
)
def test_the_error_names_the_cause(value, cause):
    with pytest.raises(InvalidRequest, match=cause) as raised:
        decode_data_url(value)
    assert raised.value.param == "ref_audio"
