"""The chatbot's use of a chat model. tests/deploy/test_wheel.py runs both of `examples/` in a browser."""

import json

from tests.ui import examples
from tests.ui.servers import Quiet, serving


def test_the_chatbot_gives_the_conversation_to_a_chat_model_that_is_named(home, monkeypatch):
    asked, example = [], {}

    class ChatModel(Quiet):
        def do_POST(self):
            asked.append(json.loads(self.read_body()))
            deltas = [{"role": "assistant"}, {"content": "Paris is "}, {"content": "the capital."}]
            events = [f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode() for delta in deltas]
            self.reply(200, [("content-type", "text/event-stream")], events)

    exec(examples.source("chatbot"), example)
    chat = example["chat"]
    history = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
    with example["tts"], serving(ChatModel) as url:
        for name, value in {"CHAT_MODEL": "small", "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "none"}.items():
            monkeypatch.setenv(name, value)
        *_, (messages, _) = example["respond"]("And France?", chat.preprocess(chat.postprocess(history)))
    assert [turn["role"] for turn in asked[0]["messages"]] == ["user", "assistant", "user"]
    assert messages[-1] == {"role": "assistant", "content": "Paris is the capital."}
