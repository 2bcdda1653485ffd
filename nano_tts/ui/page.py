"""The page's layout and theme. Its behaviour is in `static/studio/`, and no click goes through Gradio's queue."""

import tomllib
from collections.abc import Callable
from html import escape
from string import Template

import gradio as gr

from nano_tts.options import SpeechOptions
from nano_tts.paths import bundled

# The numeric options under "Advanced": each one's label, and what an empty field means.
_NUMBERS = {
    "sentence_pause": ("Sentence pause (s)", "Natural"),
    "paragraph_pause": ("Paragraph pause (s)", "0.6"),
    "audio_temperature": ("Temperature", ""),
    "audio_top_k": ("Top-k", ""),
    "audio_top_p": ("Top-p", ""),
    "audio_repetition_penalty": ("Repetition penalty", ""),
    "text_temperature": ("Text temperature", ""),
    "text_top_k": ("Text top-k", ""),
    "text_top_p": ("Text top-p", ""),
    "nq": ("Codebooks", "All"),
    "max_new_frames": ("Max new frames", "By the text"),
    "retakes": ("Retakes", "None"),
    "loudness": ("Loudness in LUFS", "As spoken"),
}
_EXAMPLE_BUTTONS = 3


def build_page(declare_endpoints: Callable[[], object]) -> gr.Blocks:
    """Voices, clips and takes are plain HTML: Gradio's components would keep them on the server, for anyone to ask."""
    page = gr.Blocks(title="Nano TTS", analytics_enabled=False, fill_width=True)
    with page, gr.Column(elem_id="studio"):
        declare_endpoints()  # Here, since Gradio builds a whole app at the end of each such block.
        _html(fragment("header"))
        with gr.Row(elem_id="work"):
            with gr.Column(scale=6, min_width=340):
                with gr.Column(elem_classes="card", min_width=0):
                    gr.Textbox(
                        label="Text to speak",
                        placeholder="Type or paste what to say. Ctrl+Enter generates.",
                        lines=5,
                        max_lines=14,
                        container=False,
                        interactive=True,
                        autoscroll=False,
                        elem_id="text",
                    )
                    _html(_text_tools())
                with gr.Column(elem_classes="card", min_width=0):
                    _html(fragment("voice").replace("$cast", fragment("book-cast")))
                    _html(fragment("options").replace("$numbers", "".join(map(_number_field, _NUMBERS))))
                with gr.Column(elem_id="actions", elem_classes="card", min_width=0):
                    _html(fragment("actions"))
                    with gr.Row():
                        gr.Button("Generate", variant="primary", scale=3, min_width=100, elem_id="generate")
                        gr.Button("Stop", min_width=70, elem_id="stop")
                        gr.Button("Reset", min_width=70, elem_id="reset")
            with gr.Column(scale=5, min_width=340, elem_id="output"):
                _html(fragment("player") + fragment("book"))
                _html(fragment("takes"))
    return page


def build_theme() -> gr.themes.Base:
    """Moss green on stone, in the system's own fonts, so that none is fetched."""
    theme = gr.themes.Base(
        primary_hue="emerald",
        neutral_hue="stone",
        font=["system-ui", "sans-serif"],
        font_mono=["ui-monospace", "monospace"],
    )
    light_and_dark = {
        "body_background_fill": ("#f4f4ef", "#111413"),
        "body_text_color": ("#1c211f", "#e9ece9"),
        "body_text_color_subdued": ("#5e6763", "#9ba5a0"),
        "block_background_fill": ("#ffffff", "#1a1f1d"),
        "border_color_primary": ("#dcded6", "#323a36"),
        "input_background_fill": ("#f8f8f5", "#131716"),
        "input_placeholder_color": ("#707873", "#858f8a"),
        "button_primary_background_fill": ("#17785a", "#4cc99b"),
        "button_primary_background_fill_hover": ("#11634a", "#6ad8af"),
        "button_primary_text_color": ("#ffffff", "#06251a"),
        "button_secondary_background_fill": ("#ecede7", "#2a312e"),
        "button_secondary_background_fill_hover": ("#e0e2da", "#353d39"),
    }
    for name, (light, dark) in light_and_dark.items():
        theme.set(**{name: light, f"{name}_dark": dark})
    return theme


def fragment(name: str) -> str:
    return (bundled("static") / "page" / f"{name}.html").read_text(encoding="utf-8")


def _html(markup: str) -> None:
    gr.HTML(markup, apply_default_css=False, js_on_load=None)


def _text_tools() -> str:
    """The first few examples are buttons that quote their first words, and the rest are in a menu."""
    languages = tomllib.loads((bundled("static") / "page" / "languages.toml").read_text(encoding="utf-8"))
    examples = [(code, name, escape(example)) for code, (name, example) in languages.items()]
    return Template(fragment("text")).substitute(
        book_tools=fragment("book-tools"),
        examples="".join(
            f'<button class="chip" lang="{code}" data-example="{example}" title="An example in {name}">'
            f"“{example[: 12 if example.isascii() else 4]}…”</button>"
            for code, name, example in examples[:_EXAMPLE_BUTTONS]
        ),
        more_examples="".join(
            f'<option lang="{code}" value="{example}">{name}</option>'
            for code, name, example in examples[_EXAMPLE_BUTTONS:]
        ),
        languages="".join(f'<option lang="{code}" value="{code}">{name}</option>' for code, name, _ in examples),
    )


def _number_field(name: str) -> str:
    """A text field, since a number field does not tell what was typed in it if that is no number."""
    label, when_empty = _NUMBERS[name]
    option = SpeechOptions.model_fields[name]
    value = "" if option.default is None else option.default
    keys = "text" if name == "loudness" else "decimal"  # A phone's number pad has no minus.
    return (
        f'<label class="field">{label} <input name="{name}" type="text" inputmode="{keys}" value="{value}" '
        f'placeholder="{when_empty or value}" title="{escape(option.description or "")}" /></label>'
    )
