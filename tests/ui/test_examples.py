"""`examples/`, in a browser. tests/deploy/test_wheel.py runs them as programs, from an installed wheel."""

import json

import pytest

from tests.live import live
from tests.ui import examples
from tests.ui.gradio_tools import launched
from tests.ui.servers import Quiet, serving


@pytest.fixture
def load(home):
    names = {}
    yield lambda name: exec(examples.source(name), names) or names
    names["tts"].close()


def test_the_chatbot_echoes_and_then_speaks_for_a_chat_model_that_is_named(page, load, monkeypatch):
    asked = []

    class ChatModel(Quiet):
        def do_POST(self):
            asked.append(json.loads(self.read_body()))
            deltas = [{"role": "assistant"}, {"content": "Paris is "}, {"content": "the capital of France."}]
            events = [f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode() for delta in deltas]
            self.reply(200, [("content-type", "text/event-stream")], events)

    with launched(load("chatbot")["demo"]) as url, serving(ChatModel) as model_url:
        examples.use_chatbot(page, url)
        page.click("[name=stop]")
        page.get_by_text("Stopped.").wait_for()
        for name, value in {"CHAT_MODEL": "small", "OPENAI_BASE_URL": model_url, "OPENAI_API_KEY": "none"}.items():
            monkeypatch.setenv(name, value)
        examples.chat(page, "And France?", "Paris is the capital of France.")
        page.close()
    assert [turn["role"] for turn in asked[0]["messages"]] == ["user", "assistant", "user"]


@pytest.mark.slow
def test_the_mounted_studio(page, load):
    with live(load("mounted_studio")["app"]) as url:
        examples.use_mounted_studio(page, url)
        page.close()
