"""The wait for a clone on the page, which has the server prepare a clip's voice as soon as the clip is chosen."""

import time
from contextlib import closing

import httpx

from nano_tts.bench.figure import Figure
from nano_tts.bench.server import served
from nano_tts.bench.starting import NEW_CLIP_SECONDS
from nano_tts.bench.subject import SENTENCE, Subject
from nano_tts.bench.timing import timed

LEAST_TYPING_SECONDS = 0.2


def chosen_clip(subject: Subject) -> list[Figure]:
    """The page's own two requests. The second is timed up to its first bytes of sound."""

    def first_sound(number: int) -> float:
        clip = subject.wav(NEW_CLIP_SECONDS, shift=1 + number)
        digest = client.post("studio/clip", content=clip).raise_for_status().json()["digest"]
        time.sleep(LEAST_TYPING_SECONDS)
        while tts.load.active:
            time.sleep(0.05)
        body = {"input": SENTENCE, "ref_audio": digest, "seed": number, "stream": True, "by_sentence": True}
        request = client.build_request("POST", "v1/audio/speech", json=body | {"response_format": "pcm"})
        started_at = time.perf_counter()
        with closing(client.send(request, stream=True)) as reply:
            next(reply.raise_for_status().iter_raw())
            return time.perf_counter() - started_at

    with served(subject) as (tts, url), httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
        return [timed(subject, f"first sound from a chosen {NEW_CLIP_SECONDS} s clip", first_sound, per_frame=False)]
