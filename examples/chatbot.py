"""A chatbot that speaks its reply while it is still being written.

    python examples/chatbot.py

As it is, it only echoes you. For a real model, `pip install openai` and name one, at any OpenAI-compatible server:

    CHAT_MODEL=llama3.2 OPENAI_BASE_URL=http://localhost:11434/v1 OPENAI_API_KEY=ollama python examples/chatbot.py
"""

import os
import time

import gradio as gr

from nano_tts import NanoTTS
from nano_tts.ui import Player

tts = NanoTTS()


def write_reply(messages):
    """The reply's text, a little at a time. Put your own model here."""
    if model := os.environ.get("CHAT_MODEL"):
        from openai import OpenAI

        with OpenAI().chat.completions.create(model=model, messages=messages, stream=True) as parts:
            yield from (choice.delta.content or "" for part in parts for choice in part.choices)
    else:
        for word in f"I am only an echo. You said: {messages[-1]['content']}".split():
            time.sleep(0.05)
            yield f"{word} "


def respond(message, history):
    messages = [{"role": turn["role"], "content": turn["content"]} for turn in history]
    messages.append({"role": "user", "content": message})
    reply = {"role": "assistant", "content": ""}

    def words():
        for word in write_reply(messages):
            reply["content"] += word
            yield word

    for sound in Player.feed(tts.stream(words())):
        yield [*messages, reply], sound


with gr.Blocks(title="Talking chatbot") as demo:
    chat, player = gr.Chatbot(), Player()
    box = gr.Textbox(label="Message", submit_btn=True)
    box.submit(respond, [box, chat], [chat, player])
    box.submit(lambda: "", outputs=box)

if __name__ == "__main__":
    tts.warmup()
    demo.launch()
