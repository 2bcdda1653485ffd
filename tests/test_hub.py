"""Downloading, the cache, and the `auto` rule, against a Hub of the test's own."""

# ruff: noqa: F811
import hashlib
import os
import random
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from huggingface_hub import constants, hf_hub_download, scan_cache_dir

from nano_tts import ModelUnavailable, NanoTTS
from nano_tts.engines.moss_files import CODEC, MODEL, fetch_checkpoints, fetch_tokenizer
from nano_tts.engines.piper import MODELS, REPOSITORY
from nano_tts.hub import Repository, Unreachable, locate
from nano_tts.listening import transcribe, whisper
from tests.audio.signals import speech, stereo
from tests.mock_hub import BREAK, BREAK_BYTES, HANG, MAIN_COMMIT, hub  # noqa: F401


@pytest.fixture(scope="module")
def piper_files():
    return {name: locate(REPOSITORY, [name]) for name in (MODELS["Linda"], MODELS["Linda"] + ".json")}


@pytest.fixture(scope="module")
def whisper_case():
    """A second of speech, what Whisper hears in it, and Whisper's folder."""
    samples = stereo(speech()[:48_000])
    return samples, transcribe(samples, language="en"), locate(whisper.DEFAULT_MODEL, ["model.safetensors"]).parent


@pytest.fixture
def weights(hub, tmp_path):
    """A repository with one file, whose hash is known."""
    (path := tmp_path / "weights.bin").write_bytes(b"weights")
    hub.files["some/model"] = {path.name: path}
    return Repository("some/model", sha256={path.name: hashlib.sha256(b"weights").hexdigest()})


@pytest.fixture
def large(hub, weights):
    """The content of that file, made long enough to break off."""
    hub.files[weights.id]["weights.bin"].write_bytes(content := random.Random(0).randbytes(10 * BREAK_BYTES))
    return content


@pytest.fixture
def waits(monkeypatch):
    """The waits on the test's own thread, which are noted and not sat out."""
    noted, ours, sleep = [], threading.current_thread(), time.sleep
    monkeypatch.setattr(
        time, "sleep", lambda seconds: (noted.append if threading.current_thread() is ours else sleep)(seconds)
    )
    return noted


def follow(directions, hub):
    """Do as an error says, as with a browser on another machine."""
    steps = re.findall(r"put (.+?) from \S+?:\d+/(\S+)/tree/\S+ in the folder (.+?)(?:; and |$)", str(directions))
    assert steps, directions
    for names, repository, folder in steps:
        Path(folder).mkdir(parents=True)
        for name in names.split(", "):
            shutil.copy(hub.files[repository][name], Path(folder, Path(name).name))


def test_auto_takes_moss_shows_progress_and_then_needs_no_network(hub, tiny):
    hub.publish_moss(tiny)
    steps = []
    fetch_checkpoints(None, None, lambda *step: steps.append(step))
    assert ("Downloading pytorch_model.bin", 1.0) in steps
    hub.requests.clear()
    with NanoTTS() as tts:
        assert tts.synthesize("Hello.", voice="Linda", max_new_frames=2).codes.shape == (2, 16)
        assert (tts.status.info.name, tts.status.info.notice) == ("moss", None)
    assert hub.requests == []


def test_auto_takes_piper_when_moss_cannot_be_fetched_and_says_so(piper_files, hub, caplog):
    hub.files[REPOSITORY] = piper_files
    with NanoTTS() as tts:
        assert tts.synthesize("Hello there.").seconds > 0.4
        assert tts.status.info.name == "piper"
        assert "MOSS-TTS-Nano could not be downloaded" in tts.status.info.notice
    assert "Piper is speaking" in caplog.text


@pytest.mark.parametrize("named", [{"engine": "moss"}, {"model": MODEL.id}, {"codec": "a/b"}, {"model": "/no/such"}])
def test_what_the_user_named_never_falls_back(piper_files, hub, named):
    hub.files[REPOSITORY] = piper_files
    tts = NanoTTS(**named)
    with pytest.raises(ModelUnavailable, match="folder"):
        tts.warmup()
    assert tts.status.state == "failed"


def test_a_damaged_download_does_not_fall_back(piper_files, hub, tiny):
    hub.publish_moss(tiny)
    hub.files[REPOSITORY] = piper_files
    hub.files[MODEL.id]["pytorch_model.bin"] = hub.files[MODEL.id]["config.json"]
    with pytest.raises(ModelUnavailable, match=r"pytorch_model\.bin is cut off or damaged"):
        NanoTTS().warmup()


@pytest.mark.parametrize("name", [None, MODEL.id, MODEL.former_id])
def test_the_published_model_comes_from_its_pinned_revision_under_any_name(hub, tiny, name):
    hub.publish_moss(tiny)
    files = fetch_checkpoints(name, None)
    assert {path.parent.name for path in (files.lm.config, *files.lm.weights, files.tokenizer)} == {MODEL.revision}
    assert {path.parent.name for path in (files.codec.config, *files.codec.weights)} == {CODEC.revision}


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("known_as", [MODEL.id, MODEL.former_id])
def test_a_hub_without_the_pin_or_the_new_name_gives_its_main_branch_once(hub, tiny, mirror, known_as):
    hub.publish(known_as, tiny["model"])
    hub.publish(CODEC.id, tiny["codec"])
    hub.revisions, hub.mirror = set(), mirror
    files = fetch_checkpoints(None, None)
    assert files.lm.weights[0].parent.name == files.codec.weights[0].parent.name == MAIN_COMMIT
    hub.requests.clear()
    assert fetch_checkpoints(None, None) == files
    assert hub.requests == []


def test_a_cache_filled_under_the_former_name_is_used(hub, tiny, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
    hub.publish(MODEL.former_id, tiny["model"])
    hub.publish(CODEC.id, tiny["codec"])
    cached = {Path(hf_hub_download(repository, name)) for repository in hub.files for name in hub.files[repository]}
    hub.requests.clear()
    files = fetch_checkpoints(None, None)
    assert {*files.lm.weights, *files.codec.weights, files.tokenizer} <= cached
    assert fetch_tokenizer(None).count("Hello.") > 0
    assert hub.requests == []


def test_a_hash_that_differs_is_a_warning_at_every_start(hub, tiny, caplog):
    hub.publish_moss(tiny)
    for _ in range(2):
        caplog.clear()
        fetch_checkpoints(None, None)
        assert all(digest in caplog.text for digest in (*MODEL.sha256.values(), *CODEC.sha256.values()))


def test_a_file_is_hashed_again_only_when_it_changes(weights, caplog, monkeypatch):
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: hashed.append(given) or file_digest(*given))
    path, _ = locate(weights, ["weights.bin"]), locate(weights, ["weights.bin"])
    assert (len(hashed), "SHA-256" in caplog.text) == (1, False)
    path.write_bytes(b"something else")
    locate(weights, ["weights.bin"])
    assert hashlib.sha256(b"something else").hexdigest() in caplog.text
    Path(re.search("delete (.+) and start again", caplog.text)[1]).unlink()
    assert locate(weights, ["weights.bin"]).read_bytes() == b"weights"


@pytest.mark.parametrize(
    "faults", [{"HEAD": [429, 503]}, {"HEAD": [500]}, {"HEAD": [HANG]}, {"GET": [502, 504]}], ids=str
)
def test_a_passing_fault_is_retried(hub, weights, faults, waits, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1)
    hub.faults = faults
    assert locate(weights, ["weights.bin"]).read_bytes() == b"weights"
    assert not any(faults.values())


def test_a_mirror_gives_the_file_over_plain_http_and_the_process_is_left_as_it_was(hub, weights, tmp_path):
    code = """
import os
before = dict(os.environ)
from nano_tts.hub import locate
print(locate("some/model", ["weights.bin"]).read_text())
from huggingface_hub import constants
assert os.environ == before and not constants.HF_HUB_DISABLE_XET
"""
    variables = {"HF_ENDPOINT": hub.address, "HF_HUB_CACHE": str(tmp_path / "cache"), "HF_HUB_DISABLE_XET": "0"}
    variables["HF_HUB_OFFLINE"] = "0"
    assert subprocess.check_output([sys.executable, "-c", code], env=os.environ | variables).strip() == b"weights"
    assert "/some/model/resolve/main/weights.bin" in hub.requests
    assert not [path for path in hub.requests if "xet" in path]


def test_a_resumed_download_follows_a_redirect_into_a_cache_with_any_path(hub, weights, large, waits, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", f"{constants.HF_HUB_CACHE}/../elsewhere")
    hub.files["cdn/model"] = hub.files[weights.id]
    hub.faults["GET"] = [BREAK, (302, {"Location": f"{hub.address}/cdn/model/resolve/main/weights.bin"})]
    assert locate(weights, ["weights.bin"]).read_bytes() == large
    assert (hub.sent, hub.requests[-1]) == (len(large), "/cdn/model/resolve/main/weights.bin")


def test_the_hubs_own_client_finds_what_was_downloaded(hub, weights):
    path = locate(weights, ["weights.bin"])
    assert Path(hf_hub_download(weights.id, "weights.bin", local_files_only=True)) == path
    cache = scan_cache_dir(constants.HF_HUB_CACHE)
    assert ([repository.repo_id for repository in cache.repos], cache.warnings) == ([weights.id], [])


def test_a_download_that_keeps_breaking_is_resumed_and_its_progress_never_runs_backwards(hub, weights, large, waits):
    hub.faults["GET"], fractions = [BREAK] * 5 + [503], []
    assert locate(weights, ["weights.bin"], lambda _, fraction: fractions.append(fraction)).read_bytes() == large
    assert hub.sent == len(large)
    assert fractions == sorted(fractions)
    assert {0.1, 0.5, 1.0} <= set(fractions)


@pytest.mark.parametrize(("takes_ranges", "sent"), [(True, 10), (False, 11)])
def test_the_next_start_goes_on_from_where_the_network_failed(hub, weights, large, waits, takes_ranges, sent):
    hub.faults["GET"], hub.takes_ranges, fractions = [BREAK, 503, 503], takes_ranges, []
    with pytest.raises(Unreachable):
        locate(weights, ["weights.bin"])
    assert locate(weights, ["weights.bin"], lambda _, fraction: fractions.append(fraction)).read_bytes() == large
    assert hub.sent == sent * BREAK_BYTES
    assert min(fractions) > 0.1


def test_part_of_a_file_that_has_since_changed_is_not_used(hub, weights, large, waits):
    hub.faults["GET"] = [BREAK, 503, 503]
    with pytest.raises(Unreachable):
        locate(weights, ["weights.bin"])
    hub.files[weights.id]["weights.bin"].write_bytes(large[::-1])
    assert locate(weights, ["weights.bin"]).read_bytes() == large[::-1]


def test_a_reply_of_the_wrong_size_is_not_kept(hub, weights, large):
    hub.faults["GET"] = [200]
    with pytest.raises(Unreachable, match="0 bytes came"):
        locate(weights, ["weights.bin"])
    assert locate(weights, ["weights.bin"]).read_bytes() == large


def test_two_starts_at_once_share_one_download(hub, weights, large):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: locate(weights, ["weights.bin"]).read_bytes(), range(4))) == {large}
    assert hub.sent == len(large)


def test_a_commit_that_is_a_path_writes_nothing_outside_the_cache(hub, weights, tmp_path):
    hub.faults["HEAD"] = [(200, {"ETag": "1", "X-Repo-Commit": "../../../outside"})]
    with pytest.raises(Unreachable, match="not inside"):
        locate(weights, ["weights.bin"])
    assert not (tmp_path / "outside").exists()


def test_where_the_hub_is_blocked_modelscopes_commands_from_the_error_give_the_model(hub, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("NANO_TTS_HOME", str(tmp_path / "张三's home"))
    with pytest.raises(Unreachable, match="HF_ENDPOINT") as refused:
        fetch_checkpoints(None, None)
    mirrored = {"openmoss/MOSS-TTS-Nano-100M": tiny["model"], "openmoss/MOSS-Audio-Tokenizer-Nano": tiny["codec"]}
    for command in re.findall("`(modelscope download .+?)`", str(refused.value)):
        options = dict(zip(*[iter(shlex.split(command)[2:])] * 2, strict=True))
        shutil.copytree(mirrored.pop(options["--model"]), options["--local_dir"])
    hub.requests.clear()
    assert fetch_checkpoints(None, None).codec.weights[0].is_relative_to(tmp_path / "张三's home")
    assert (mirrored, hub.requests) == ({}, [])


def test_the_wait_that_the_hub_asks_for_is_kept_within_a_limit(hub, weights, waits):
    hub.faults["HEAD"] = [(429, {"RateLimit": '"resolvers";r=0;t=7'}), (503, {"Retry-After": "3600"})]
    locate(weights, ["weights.bin"])
    assert waits == [7, 30]


def test_a_lasting_fault_is_given_up_on(hub, weights, waits):
    hub.faults["HEAD"] = [503] * 10
    with pytest.raises(Unreachable, match="HTTP 503"):
        locate(weights, ["weights.bin"])
    assert len(waits) == 2


def test_no_connection_and_a_refusal_are_not_waited_on(hub, weights, waits, monkeypatch):
    with pytest.raises(Unreachable, match="HTTP 403"):
        locate("other/model", ["weights.bin"])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        template = f"http://127.0.0.1:{closed.getsockname()[1]}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        with pytest.raises(Unreachable, match="refused"):
            locate(weights, ["weights.bin"])
    assert waits == []


@pytest.mark.parametrize(("source", "message"), [("some/model", "has no config.json"), ("a--b/c..d", "Check the name")])
def test_the_wrong_repository_is_named(weights, source, message):
    with pytest.raises(ModelUnavailable, match=message):
        locate(source, ["config.json"])


@pytest.mark.parametrize("engine", ["moss", "piper"])
def test_with_no_network_doing_as_the_error_says_gives_speech(piper_files, hub, tiny, engine, monkeypatch):
    hub.publish_moss(tiny)
    hub.files[REPOSITORY] = piper_files
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(Unreachable) as refused:
        NanoTTS(engine=engine).warmup()
    follow(refused.value, hub)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    with NanoTTS(engine=engine) as tts:
        assert tts.synthesize("Hello.", voice="Linda", max_new_frames=2).seconds > 0.1
    assert hub.requests == []


@pytest.mark.slow
def test_whisper_is_fetched_by_the_same_rules(whisper_case, hub, waits, monkeypatch):
    samples, words, folder = whisper_case
    hub.publish("some/whisper", folder)
    monkeypatch.setenv("NANO_TTS_WHISPER", "some/whisper")
    hub.faults["HEAD"] = [503] * 3
    with pytest.raises(ModelUnavailable, match=r"ref_text.*HTTP 503") as refused:
        transcribe(samples, language="en")
    follow(refused.value, hub)
    hub.requests.clear()
    assert transcribe(samples, language="en") == words
    assert hub.requests == []
