"""The studio and its API at /tts, in a FastAPI app that speaks with the same engine.

Run it with `python examples/mounted_studio.py`, and open http://127.0.0.1:8000.
"""

import os

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse

from nano_tts import NanoTTS
from nano_tts.ui import mount_studio

HOST = "127.0.0.1"

app, tts = FastAPI(), NanoTTS()


@app.get("/", response_class=HTMLResponse)
def home():
    return '<p><a href="tts/">Open the studio</a></p><audio controls src="welcome.mp3" preload="none"></audio>'


@app.get("/welcome.mp3")
def welcome():
    return Response(tts.synthesize("Welcome to my app.").encode("mp3"), media_type="audio/mpeg")


# Told that only this machine can reach it, the studio lets you save voices. Elsewhere, give it api_key or auth.
mount_studio(app, "/tts", tts=tts, host=HOST)

if __name__ == "__main__":
    uvicorn.run(app, host=HOST, port=int(os.environ.get("PORT", "8000")))
