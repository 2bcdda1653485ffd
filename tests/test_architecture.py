"""The direction of imports, and the names that programs may rely on."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import nano_tts

PACKAGE = Path(nano_tts.__file__).parent
LEAVES = {"text", "audio", "errors", "paths", "cores", "hub", "limits", "atomic"}
# Each may import those after it, and the leaves.
LAYERS = [
    "__main__",
    "cli",
    "bench",
    "ui",
    "server",
    "settings",
    "__init__",
    "tts",
    "casting",
    "narration",
    "streaming",
    "rendering",
    "serving",
    "captions",
    "engines",
    "options",
]
LAYERS += ["runtime", "listening", "speech", "voices", "model", "documents", "disk_cache"]


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                package, part, *_ = f"{name}.__init__".split(".")
                if package == "nano_tts":
                    yield part if part in {*LAYERS, *LEAVES} else "__init__"


def test_imports_point_down():
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        allowed = (
            {part, "errors", "paths", "cores", "hub", "limits", "atomic"}
            if part in LEAVES
            else {*LAYERS[LAYERS.index(part) :], *LEAVES}
        )
        assert set(imported_parts(path)) <= allowed, path


def test_the_live_core_knows_nothing_of_caches_whisper_loudness_or_books():
    for path in (PACKAGE / "serving").glob("*.py"):
        assert not set(imported_parts(path)) & {"listening", "disk_cache", "documents", "captions"}, path
        assert not re.search(r"lufs|retake|word_timestamps|\blevel\(", path.read_text("utf-8")), path


def test_the_page_uses_only_what_the_server_exports():
    for path in (PACKAGE / "ui").rglob("*.py"):
        assert not re.search(r"nano_tts\.server\.\w", path.read_text("utf-8")), path


def test_importing_the_package_loads_nothing_heavy_and_changes_no_setting():
    script = """
import logging, os, sys, threading
before = dict(os.environ)
import nano_tts
nano_tts.NanoTTS().voices.list()
assert not {"gradio", "fastapi", "torch", "numba", "piper", "transformers"} & set(sys.modules)
assert (dict(os.environ), logging.root.handlers, threading.active_count()) == (before, [], 1)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=PACKAGE.parent)


def test_the_exported_names():
    errors = {
        "NanoTTSError": 500,
        "InvalidRequest": 400,
        "Overloaded": 429,
        "ModelUnavailable": 503,
        "SynthesisFailed": 500,
    }
    assert set(nano_tts.__all__) == {
        "FLUSH",
        "NanoTTS",
        "Speech",
        "SpeechStream",
        "AsyncSpeechStream",
        "Chunk",
        "Voice",
        *errors,
    }
    for name, status in errors.items():
        assert issubclass(getattr(nano_tts, name), nano_tts.NanoTTSError)
        assert getattr(nano_tts, name).status == status


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (
            nano_tts.NanoTTS,
            "astream asynthesize close load narrate prepare speakable_voices start status stream synthesize warmup",
        ),
        (
            nano_tts.SpeechStream,
            "close encode events heard join notices play report script seed truncated voice words",
        ),
        (
            nano_tts.AsyncSpeechStream,
            "aclose close encode heard join next_event notices play report script seed truncated voice words",
        ),
    ],
)
def test_the_public_methods(kind, names):
    assert [name for name in dir(kind) if not name.startswith("_")] == names.split()


def test_the_arguments_of_nano_tts_are_keyword_only():
    parameters = inspect.signature(nano_tts.NanoTTS).parameters
    names = "model codec engine device precision threads max_streams max_queue cuda_graphs api_base pronunciations"
    assert list(parameters) == names.split()
    assert {parameter.kind for parameter in parameters.values()} == {inspect.Parameter.KEYWORD_ONLY}
