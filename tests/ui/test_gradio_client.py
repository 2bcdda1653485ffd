"""`/speak` and `/voices` through the real gradio_client, and as curl calls them."""

import asyncio
import base64
import json
from concurrent.futures import CancelledError
from pathlib import Path

import httpx
import pytest
from gradio_client import handle_file
from gradio_client.exceptions import AppError

from nano_tts import NanoTTS
from nano_tts.server.account import Account
from nano_tts.settings import Settings
from nano_tts.ui.endpoints.calls import Calls
from tests.audio.signals import sound_file, speech
from tests.live import wait_until
from tests.ui.browser import CLIP
from tests.ui.engine import ENDLESS, HeldEngine
from tests.ui.gradio_tools import call, client_of, count, own_temp, run
from tests.ui.servers import forwarding_proxy, relaying_studio, serving, speech_server, studio


@pytest.fixture(scope="module")
def url(tts, tmp_path_factory):
    with own_temp(tmp_path_factory.mktemp("temp")), studio(tts, mcp=True, max_clip_mb=2) as server:
        yield server.url


@pytest.fixture(scope="module")
def client(url):
    return client_of(url)


def from_the_api(url, **fields):
    return httpx.post(f"{url}v1/audio/speech", json={"input": "Hello.", **fields}, timeout=60).content


def test_speak_gives_the_file_that_the_api_gives_and_is_counted(url):
    before = count(url, "done") + count(url, "truncated")
    path = client_of(url).predict(text="Hello.", voice="Linda", speed=1.5, seed=3, api_name="/speak")
    assert count(url, "done") + count(url, "truncated") == before + 1
    assert path.endswith(".wav")
    assert Path(path).read_bytes() == from_the_api(url, voice="Linda", speed=1.5, seed=3)


def test_a_clip_is_cloned_whether_uploaded_or_inline(url):
    client, inline = client_of(url), base64.b64encode(CLIP.read_bytes()).decode()
    expected = from_the_api(url, ref_audio=inline, seed=3)
    assert expected != from_the_api(url, seed=3)
    for clip in (handle_file(CLIP), inline):
        assert Path(client.predict("Hello.", clip=clip, seed=3, api_name="/speak")).read_bytes() == expected


def test_the_endpoints_describe_themselves(url, tts):
    client = client_of(url)
    described = client.view_api(return_format="str")
    assert 'predict(text, voice, clip, speed, seed, sentence_pause, paragraph_pause, api_name="/speak")' in described
    assert "-> speech" in described
    assert "[Audio] clip: filepath | None" in described
    assert client.predict(api_name="/voices") == [voice.name for voice in tts.speakable_voices()]


def test_it_works_behind_a_proxy_that_is_not_announced(url):
    with serving(forwarding_proxy(url, "/tts", announced=False)) as proxy:
        path = client_of(f"{proxy}tts/").predict("Hi.", clip=handle_file(CLIP), api_name="/speak")
    assert Path(path).read_bytes().startswith(b"RIFF")


def test_a_results_url_is_under_the_announced_path(tts):
    with studio(tts, root_path="/tts") as server, serving(forwarding_proxy(server.url, "/tts")) as proxy:
        _, [file] = call(f"{proxy}tts/", "speak", text="Hi.")
        assert file["url"].startswith(f"{proxy}tts/gradio_api/file=")
        assert len(httpx.get(file["url"]).content) == file["size"]


def test_it_speaks_through_another_server(url):
    with relaying_studio(speech_server(lambda _: [b"\x01\x10" * 96_000])) as server:
        assert Path(client_of(server.url).predict("Hi.", api_name="/speak")).stat().st_size > 192_000


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"text": " "}, "nothing to say"),
        ({"text": "a" * 50_001}, "the limit is 50,000. Send it in parts"),
        ({"text": "Hi. " + "[pause 10s] " * 1600}, "would last over 240 minutes"),
        ({"text": 5}, "text: the value should be a valid string"),
        ({"voice": "Nobody"}, "Nobody.*Linda"),
        ({"speed": 9}, "speed: the value should be less than or equal to 4"),
        ({"seed": 2**64}, "seed: the value should be"),
        ({"sentence_pause": 99}, "sentence_pause: the value should be"),
        ({"clip": 5}, "one uploaded file"),
        ({"clip": "A" * 2_900_000}, "over 2 MB"),
        ({"clip": handle_file(__file__)}, "audio"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_our_message(client, values, message):
    with pytest.raises(AppError, match=message):
        client.predict(**{"text": "Hi.", **values}, api_name="/speak")


def test_curl_can_give_arguments_by_position_and_gets_each_result_once(url):
    with httpx.Client(base_url=f"{url}gradio_api", timeout=60) as http:
        event_id = http.post("call/speak", json={"data": ["Hello.", "Linda"]}).json()["event_id"]
        assert "event: complete" in http.get(f"call/speak/{event_id}").text
        assert http.get(f"call/speak/{event_id}").status_code == 404
        for path, body, status in (
            ("call/speak", {"data": "Hello."}, 400),
            ("call/shout", {"data": []}, 404),
            ("queue/join", {"data": [], "fn_index": [], "session_hash": "a"}, 400),
            ("queue/join", {"data": [], "fn_index": 1}, 400),
        ):
            assert http.post(path, json=body).status_code == status
    assert "no option named 'input'" in call(url, "speak", text="Hi.", input="Hi.")[1]["error"]


def test_notices_come_before_the_result(url):
    quiet = base64.b64encode(sound_file(speech() / 20)).decode()
    join = {"data": ["Hi.", None, quiet], "fn_index": 0, "session_hash": "notices"}
    httpx.post(f"{url}gradio_api/queue/join", json=join)
    stream = httpx.get(f"{url}gradio_api/queue/data?session_hash=notices", timeout=60).text
    messages = [json.loads(line.removeprefix("data: ")) for line in stream.splitlines() if line]
    kinds = [message["msg"] for message in messages if message["msg"] != "heartbeat"]
    assert list(dict.fromkeys(kinds)) == ["process_starts", "log", "process_completed", "close_stream"]


def test_calls_run_side_by_side_until_the_queue_is_full_and_cancelling_makes_room(url):
    with NanoTTS(engine=HeldEngine(), max_streams=2, max_queue=1) as tts, studio(tts) as server:
        tts.warmup()
        client = client_of(server.url)
        jobs = [client.submit(ENDLESS, api_name="/speak") for _ in range(3)]
        wait_until(lambda: (tts.load.active, tts.load.queued) == (2, 1))
        with pytest.raises(AppError, match="Too many requests are waiting"):
            client.predict("Hi.", api_name="/speak")
        assert "Linda" in client.predict(api_name="/voices")
        for job in jobs:
            job.cancel()
            with pytest.raises(CancelledError):
                job.result()
        wait_until(lambda: count(server.url, "cancelled") == 3)
        assert Path(client.predict("Hi.", api_name="/speak")).is_file()


def test_cancelling_one_call_leaves_the_clients_others_alone(client, tts, engine):
    engine.held = ["Wait"]
    jobs = [client.submit("Wait.", api_name="/speak") for _ in range(3)]
    wait_until(lambda: tts.load.active == 3)
    jobs[0].cancel()
    wait_until(lambda: tts.load.active == 2)
    engine.held = ()
    assert all(Path(job.result(60)).is_file() for job in jobs[1:])


@pytest.mark.slow
def test_a_burst_of_calls_all_get_their_answers(url):
    client = client_of(url)
    jobs = [client.submit(api_name="/voices") for _ in range(30)]
    assert all("Linda" in job.result(60) for job in jobs)


def test_the_work_stops_when_its_caller_leaves(url, tts):
    before = count(url, "cancelled")
    event_id = httpx.post(f"{url}gradio_api/call/v2/speak", json={"text": ENDLESS}).json()["event_id"]
    with httpx.stream("GET", f"{url}gradio_api/call/speak/{event_id}"):
        wait_until(lambda: tts.load.active)
    wait_until(lambda: count(url, "cancelled") == before + 1 and not tts.load.active, 20)


def test_calls_that_nobody_listens_to_end_and_give_their_room_back():
    async def abandon():
        calls, ended = Calls(unheard_seconds=0.01), asyncio.Event()
        account = Account(Settings())

        async def work():
            try:
                await asyncio.Future()
            finally:
                ended.set()

        event_id = calls.begin(work, account.hold("memory_bytes", 100, owner=True))
        assert calls.can_listen((True, event_id))
        await asyncio.wait_for(ended.wait(), 20)
        assert not calls.can_listen((True, event_id))
        assert not account.held("memory_bytes", owner=True)

    run(abandon())
