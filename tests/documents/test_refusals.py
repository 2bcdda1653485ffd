"""Files that cannot be read, and files that would cost too much."""

import gzip
import random
import struct
import subprocess
import sys
import threading
import zipfile
from contextlib import suppress

import psutil
import pytest

from nano_tts import InvalidRequest
from nano_tts.documents import parse_document, parse_isolated, read_document
from tests.audio.signals import sound_file, tone
from tests.documents.files import PNG, SCAN, WORD, column, docx, drawn, epub, paragraphs, pdf, word_paragraph, zipped

MB = 2**20
BOOK = epub({"a": "<h1>Up</h1>It rose.", "b": "It fell."}, [("Up", "a"), ("Down", "b")])
LETTER = docx(word_paragraph("Up", "Heading1") + word_paragraph("It rose."))
PAPER = pdf([column(["It rose."]), column(["It fell."])], [("Up", 0, 792), ("Down", 1, 792)])
LOCK = f"/ID [<00> <00>] /Encrypt << /Filter /%s /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}> >>"
DRM = {"META-INF/encryption.xml": '<encryption><CipherReference URI="OPS/a"/></encryption>'}

REFUSED = {
    "is a scan.*OCR": pdf([SCAN, SCAN + drawn(2, 40)]),
    "garbled": pdf([column(["h^pzoh}t+o>n~d+pz"] * 40)]),
    "no text layer": pdf([""]),
    "PDF is locked with a password": pdf([column(["Hi"])], trailer=LOCK % "Standard"),
    "protected by DRM": pdf([column(["Hi"])], trailer=LOCK % "EBX_HANDLER"),
    "PDF is damaged": PAPER[:60],
    "book is protected by DRM": epub({"a": "Hi"}, parts=DRM),
    "by DRM": epub({"a": "Hi"}, parts={"META-INF/sinf.xml": "<a/>", "OPS/a": random.Random(0).randbytes(999)}),
    "damaged or incomplete": BOOK[:-200],
    "EPUB file has no text": epub({"a": '<img src="a.png"/>'}),
    "DOCX is damaged": docx("<w:p>"),
    "a Kindle book": bytes(60) + b"BOOKMOBI",
    "a picture": PNG,
    "a sound recording": sound_file(tone(0.1)),
    "such as .doc": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(99),
    "locked with a password": b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"),
    "an RTF document": rb"{\rtf1\ansi Hi}",
    "an archive": gzip.compress(b"Hi"),
    "a ZIP archive": zipped({"book.epub": BOOK}),
    "an Excel workbook": zipped({"xl/workbook.xml": "<a/>"}),
    "an OpenDocument file": zipped({"content.xml": "<a/>"}),
    "binary data": random.Random(1).randbytes(5000),
    "or DOCX is damaged": zipped({"word/document.xml": "<a/>"}, zipfile.ZIP_BZIP2),
    "limit of 200 levels": b"<html>" + b"<div>" * 100_000 + b"Hi",
    "over the limit of 200": docx("<w:sdt>" * 300 + "</w:sdt>" * 300),
}


@pytest.mark.parametrize("message", REFUSED)
def test_the_message_names_what_the_file_is(message):
    with pytest.raises(InvalidRequest, match=message):
        parse_document(REFUSED[message])


@pytest.mark.parametrize(("count", "megabytes", "limit"), [(1, 33, "32 MB"), (5, 26, "128 MB")])
def test_too_much_unpacked_text_is_refused_unread(count, megabytes, limit):
    # Had the first part been parsed, it would have been refused for its depth.
    book = epub({"deep": "<div>" * 300} | {f"p{index}": " " * (megabytes * MB) for index in range(count)})
    with pytest.raises(InvalidRequest, match=f"Unpacked.*limit of {limit}"):
        parse_document(book)


def test_a_part_that_understates_its_size_is_damaged():
    content = f"<a>{' ' * MB}</a>"
    file = zipped({"word/document.xml": content}).replace(struct.pack("<I", len(content)), struct.pack("<I", 99))
    with pytest.raises(InvalidRequest, match="damaged"):
        parse_document(file)


def test_too_large_a_file_is_refused_unread(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(257 * MB)
    with pytest.raises(InvalidRequest, match="limit of 256 MB"):
        read_document(tmp_path / "big")


def test_nothing_that_a_document_names_is_opened(tmp_path):
    (secret := tmp_path / "secret").write_text("<p>Hidden.</p>")
    declared = f'<!DOCTYPE a [<!ENTITY x SYSTEM "{secret.as_uri()}">]>'
    for file in (
        epub({"a": ""}, parts={"OPS/a": f"{declared}<html><p>&x;</p></html>"}),
        zipped({"word/document.xml": f'{declared}<w:document xmlns:w="{WORD}">{word_paragraph("&x;")}</w:document>'}),
    ):
        with pytest.raises(InvalidRequest, match="entities"):
            parse_document(file)
    names = [str(secret), f"{'../' * 20}{secret}", secret.as_uri()]
    embedded = "".join(f'<iframe src="{name}"/><object data="{name}"/>' for name in names)
    book = epub({"a": f"Hi.{embedded}"} | dict.fromkeys(names, ""), parts={f"OPS/{name}": None for name in names})
    assert paragraphs(parse_document(book)) == ["Hi."]


@pytest.mark.parametrize("file", [BOOK, LETTER, PAPER], ids=["epub", "docx", "pdf"])
def test_a_damaged_file_is_read_or_refused_but_raises_nothing_else(file):
    generator, refused = random.Random(0), 300
    for _ in range(refused):
        damaged = bytearray(file)
        for _ in range(generator.randint(1, 4)):
            damaged[generator.randrange(len(file))] = generator.randrange(256)
        with suppress(InvalidRequest):
            refused -= bool(parse_document(bytes(damaged)).text)
    assert 0 < refused < 300


@pytest.mark.parametrize("file", [BOOK, b"WEBVTT\n\n00:01.000 --> 00:02.000\nHi"], ids=["epub", "vtt"])
def test_another_process_reads_the_same(file):
    assert parse_isolated(file) == parse_document(file)


def test_another_process_raises_the_same():
    with pytest.raises(InvalidRequest, match="no text encoding") as caught:
        parse_isolated(b"Hi", "klingon")
    assert caught.value.param == "encoding"


CANCELLED = threading.Event()
CANCELLED.set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ({"max_seconds": 0.3}, "limit of 0.3 seconds"),
        ({"max_memory_bytes": 150 * MB}, "limit of 150 MB of memory"),
        ({"cancel": CANCELLED}, "cancelled"),
    ],
)
def test_a_costly_document_has_its_process_killed(limit, message):
    before = psutil.Process().children()
    with pytest.raises(InvalidRequest, match=message):
        parse_isolated(pdf([" " * (200 * MB)]) if "max_memory_bytes" in limit else b"<html>" + b"<p>a" * MB, **limit)
    assert set(psutil.Process().children()) <= set(before)  # Another test's process may end meanwhile.


def test_text_is_read_without_the_other_formats_libraries():
    script = """
import sys
from nano_tts.documents import read_document
assert read_document(b"# Hi").title == "Hi"
assert not {"lxml", "pypdfium2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
