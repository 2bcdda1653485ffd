import argparse
import pickle
import subprocess
import sys

import pytest

from nano_tts import InvalidRequest
from nano_tts.settings import Settings, add_engine_arguments, add_server_arguments


def parse(*arguments, server=True):
    parser = argparse.ArgumentParser()
    add_engine_arguments(parser)
    if server:
        add_server_arguments(parser)
    return Settings.from_args(parser.parse_args(arguments))


def test_the_defaults_are_local_and_have_the_stated_limits():
    settings = parse()
    assert settings == Settings()
    assert (settings.host, settings.port, settings.public) == ("127.0.0.1", 7860, False)
    assert (settings.max_characters, settings.max_clip_mb, settings.max_queue) == (50_000, 32, 32)


def test_a_flag_wins_over_its_variable(monkeypatch):
    for name, value in {"PORT": "1", "THREADS": "3", "SHARE": "True", "NO_CUDA_GRAPHS": "0", "API_KEY": ""}.items():
        monkeypatch.setenv(f"NANO_TTS_{name}", value)
    monkeypatch.setenv("NANO_TTS_CORS_ORIGIN", "https://A.example/, http://b.example:3000")
    origins = ("https://a.example", "http://b.example:3000")
    settings = parse("--port", "2")
    assert (settings.port, settings.threads, settings.share, settings.cors_origin) == (2, 3, True, origins)
    assert (settings.no_cuda_graphs, settings.api_key) == (False, None)
    assert parse("--cors-origin", origins[1], "--cors-origin", "*").cors_origin == (origins[1], "*")


def test_wyoming_voices_are_repeated_as_flags_and_listed_in_a_variable(monkeypatch):
    monkeypatch.setenv("NANO_TTS_WYOMING_VOICE", "Me,Zoë")
    assert parse().wyoming_voice == ("Me", "Zoë")
    assert parse("--wyoming-voice", "Lee, Ann", "--wyoming-voice", "Me").wyoming_voice == ("Lee, Ann", "Me")


def test_a_command_with_no_server_ignores_the_servers_variables(monkeypatch):
    monkeypatch.setenv("NANO_TTS_PORT", "not a port")
    monkeypatch.setenv("NANO_TTS_API_KEY", "not a key")
    settings = parse("--engine", "piper", server=False)
    assert (settings.engine, settings.port, settings.api_key) == ("piper", 7860, None)


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--port", "70000"),
        ("--threads", "0"),
        ("--threads", "1.5"),
        ("--engine", "other"),
        ("--idle-timeout", "nan"),
        ("--max-clip-mb", "inf"),
        ("--api-base", "localhost:8091"),
        ("--cors-origin", "example.com"),
        ("--root-path", "tts"),
        ("--api-key", ""),
    ],
)
def test_a_bad_value_is_one_line_that_names_the_flag(flag, value):
    with pytest.raises(InvalidRequest, match=rf"^{flag} \(NANO_TTS_\w+\) should be .*$"):
        parse(flag, value)


def test_secrets_stay_out_of_errors_and_reprs():
    with pytest.raises(InvalidRequest) as caught:
        parse("--auth", "hunter2")
    assert "hunter2" not in caught.value.message + repr(Settings(auth="me:hunter2", api_key="hunter2"))


@pytest.mark.parametrize(
    ("settings", "public"),
    [({"host": "::1"}, False), ({"host": "localhost"}, False), ({"host": "0.0.0.0"}, True), ({"share": True}, True)],
)
def test_public(settings, public):
    assert Settings(**settings).public is public


def test_a_space_binds_as_it_expects_and_ignores_share(monkeypatch):
    monkeypatch.setenv("SPACE_ID", "someone/nano-tts")
    settings = parse("--share", "--host", "127.0.0.1")
    assert (settings.host, settings.port, settings.share, settings.public) == ("0.0.0.0", 7860, False, True)


def test_the_flags_reach_the_library_through_a_pickle(tmp_path):
    (words := tmp_path / "words.txt").write_text("SQL -> sequel\n")
    settings = parse("--engine", "piper", "--max-queue", "0", "--no-cuda-graphs", "--pronunciations", str(words))
    with pickle.loads(pickle.dumps(settings)).make_tts() as tts:
        assert (tts.config.engine, tts.config.max_queue, tts.config.cuda_graphs) == ("piper", 0, False)
        assert "sequel" in tts.prepare("I like SQL.")[0]


def test_reading_settings_loads_nothing_heavy():
    code = "import sys, nano_tts.settings; sys.exit(bool({'fastapi', 'gradio', 'torch'} & sys.modules.keys()))"
    subprocess.run([sys.executable, "-c", code], check=True)
