"""One pass of Whisper over a piece and its own text. Nothing is transcribed, so nothing can be misheard."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nano_tts.audio import Samples, energy
from nano_tts.cores import one_blas_thread
from nano_tts.listening import verdict, warping, whisper
from nano_tts.listening.hearing import Hearing
from nano_tts.listening.network import FRAME_SAMPLES, Floats, Network
from nano_tts.speech import Word
from nano_tts.text.characters import HAN, KANA
from nano_tts.text.normalizing.words import spoken_spans

FRAME_SECONDS = FRAME_SAMPLES / whisper.RATE
_PASSAGE_SECONDS = whisper.MAX_SECONDS - 1  # It needs some silence at the end.
# Each size looks a little before or after the word that it is about to write. By the model's width, as measured.
_LAG_FRAMES = {384: -1, 512: 3}
_LENGTHS = ((re.compile(f"[{HAN}\uac00-\ud7a3]"), 3.5), (re.compile(f"[{KANA}]"), 2.0), (re.compile(r"\d"), 5.0))
_ACRONYM = re.compile("[A-Z]{2,}")
_FIGURES = re.compile(r"[\d$%£€]")


def hear(samples: Samples, spoken: str, typed: str, language: str) -> Hearing:
    """Listen to `[n, channels]`, of any length, which should say `spoken`, the normalised form of `typed`.

    The first call loads Whisper, or raises `ModelUnavailable`. It computes on the caller's thread alone.
    """
    aligner = _load()
    with one_blas_thread():
        return aligner.hear(samples, spoken, typed, language)


@dataclass(frozen=True)
class _Text:
    """Token i is bytes `offsets[i]` to `offsets[i + 1]` of the text, and takes as long to say as `letters[i]`."""

    prompt: list[int]
    tokens: list[int]
    offsets: list[int]
    letters: NDArray[np.float64]
    capitals: NDArray[np.float64]


class _Aligner:
    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        self._network = Network(folder)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.encode_special_tokens = True  # A user's "<|endoftext|>" is only text.
        self._end: int = self._network.config["eos_token_id"]
        written = self._tokenizer.decode_batch([[token] for token in range(self._end)])
        self._figures = np.array([token for token, text in enumerate(written) if _FIGURES.search(text)])

    def hear(self, samples: Samples, spoken: str, typed: str, language: str) -> Hearing:
        # Whisper begins with a space, except in scripts that have none.
        spoken = spoken.strip() if language[:2] in ("zh", "ja") and spoken.strip() else f" {spoken.strip()}"
        text, spans = self._read(spoken, language), spoken_spans(typed, spoken, language)
        is_sounding = _sounding(samples)
        if not (is_sounding.any() and text.letters.any()):
            words = tuple(Word(word, 0.0, 0.0) for word, _ in spans)
            return Hearing(words, np.inf, verdict.MISSING) if text.letters.any() else Hearing(words, 0.0, None)

        starts: list[int] = []
        doubts: dict[str, float] = {}
        for passage in whisper.passages(samples, _PASSAGE_SECONDS):
            first, last = passage.start // energy.WINDOW, passage.stop // energy.WINDOW
            sound = whisper.as_input(samples[passage.start : last * energy.WINDOW])
            done = len(starts)
            share = is_sounding[first:last].sum() / max(is_sounding[first:].sum(), 1)
            count = self._tokens_in(sound, is_sounding[first:last], text, done, share)
            edges, found = self._hear_passage(sound, is_sounding[first:last], text, slice(done, done + count))
            starts += (first + edges[:count]).tolist()
            end = first + edges[count]
            doubts = {fault: max(doubt, doubts.get(fault, 0)) for fault, doubt in found.items()}
        if unheard := len(text.tokens) - len(starts):
            doubts[verdict.MISSING] = max(doubts[verdict.MISSING], unheard)
        lag = _LAG_FRAMES.get(self._network.config["d_model"], 0)
        frames = np.clip(np.r_[starts, [end] * (unheard + 1)] + lag, 0, len(is_sounding))
        frames[0] = 0

        # A token can hold several Chinese characters, or part of one, so its time is shared out by bytes.
        byte_at = [0, *accumulate(len(character.encode()) for character in spoken)]
        timed = []
        for word, (start, end) in spans:
            # The space before a word is part of its first token.
            edges = np.interp([byte_at[start - (spoken[start - 1 : start] == " ")], byte_at[end]], text.offsets, frames)
            first, last = round(edges[0]), round(edges[1])
            first, last = warping.sounding_part(is_sounding, first, last) if start < end else (last, last)
            timed.append(Word(word, first * FRAME_SECONDS, last * FRAME_SECONDS))
        fault = max(doubts, key=doubts.__getitem__)
        return Hearing(tuple(timed), doubts[fault], fault if doubts[fault] >= 1 else None)

    def _read(self, spoken: str, language: str) -> _Text:
        settings = self._network.generation
        prompt = [settings["decoder_start_token_id"], settings["no_timestamps_token_id"]]
        if known := settings.get("lang_to_id"):  # English-only models have none.
            code = whisper.language_code(language)
            prompt[1:1] = known.get(f"<|{code}|>", known["<|en|>"]), settings["task_to_id"]["transcribe"]
        encoding = self._tokenizer.encode(spoken, add_special_tokens=False)
        offsets = [0, *accumulate(map(len, encoding.tokens))]  # A token is spelt with one character for each byte.

        def by_token(by_character: Iterable[float]) -> NDArray[np.float64]:
            sizes = [len(character.encode()) for character in spoken]
            by_byte = np.repeat(np.divide(list(by_character), sizes), sizes)
            return np.asarray(np.diff(np.r_[0, np.cumsum(by_byte)][offsets]))

        in_acronyms = {at for found in _ACRONYM.finditer(spoken) for at in range(*found.span())}
        capitals = by_token(at in in_acronyms for at in range(len(spoken)))
        return _Text(prompt, encoding.ids, offsets, by_token(map(length_in_letters, spoken)), capitals)

    def _tokens_in(self, sound: Floats, is_sounding: NDArray[np.bool_], text: _Text, done: int, share: float) -> int:
        """How many of the tokens that are left go with a passage that has this share of the sound that is left."""
        left = len(text.tokens) - done
        if share == 1 or not left or not share:
            return min(left, whisper.MAX_TOKENS) if share else 0
        tokens = text.tokens[done : done + min(round(1.3 * share * left) + 8, whisper.MAX_TOKENS)]
        attention = self._network.run(sound, text.prompt + tokens).attention[:, len(text.prompt) - 1 : -1]
        # Without the silences, where the words that are not there would find room.
        return warping.tokens_reached(warping.by_share(attention[:, :, is_sounding]))

    def _hear_passage(
        self, sound: Floats, is_sounding: NDArray[np.bool_], text: _Text, part: slice
    ) -> tuple[warping.Frames, dict[str, float]]:
        """The boundaries of the part's tokens, and of what follows them, and the doubts."""
        tokens, first_row = text.tokens[part], len(text.prompt) - 1
        result = self._network.run(sound, text.prompt + tokens)
        attention, logits = result.attention[:, first_row:], result.logits[first_row:, : self._end + 1]
        # Whisper would write "five dollars" as "$5", and be surprised by the words, if it had figures to write with.
        logits[:, np.setdiff1d(self._figures, tokens)] = -np.inf
        logits -= logits.max(axis=1, keepdims=True)
        expected = logits[np.arange(len(logits)), [*tokens, self._end]]
        surprise = np.log(np.exp(np.maximum(logits, -60)).sum(axis=1)) - expected

        edges = warping.boundaries(warping.by_share(attention))
        so_far = np.r_[0, np.cumsum(is_sounding)]
        by_contrast = np.diff(so_far[warping.boundaries(warping.by_contrast(attention))])
        letters, capitals = np.r_[text.letters[part], 0], np.r_[text.capitals[part], 0]
        return edges, verdict.doubts(letters, capitals, surprise, by_contrast, np.diff(so_far[edges]))


_load = whisper.loader(
    _Aligner, needed="for word times and retakes", advice="It must have tokenizer.json and model.safetensors."
)


def length_in_letters(character: str) -> float:
    """How long it takes to say."""
    return next((length for pattern, length in _LENGTHS if pattern.match(character)), float(character.isalpha()))


def _sounding(samples: Samples) -> NDArray[np.bool_]:
    """For each frame, whether it has sound in it."""
    if len(samples) < energy.WINDOW:
        return np.zeros(0, bool)
    levels = energy.levels(samples)
    return levels > energy.sound_threshold(levels)
