"""The rows that the language model is given before it speaks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nano_tts.model.config import LMConfig
from nano_tts.model.tokenizer import Tokenizer

Codes = NDArray[np.int64]
"""`[frames, codebooks]`."""

PromptRows = NDArray[np.int64]
"""`[n, 1 + codebooks]`: a text id, and each codebook's code or the pad."""

UNUSED_FIELDS = ("Instruction", "Tokens", "Quality", "Sound Event", "Ambient Sound", "Language")


class Prompt:
    """A prompt is `prefix`, which depends on the voice alone and can be kept, then `suffix`."""

    def __init__(self, config: LMConfig, tokenizer: Tokenizer) -> None:
        self._config = config
        ids = tokenizer.encode_template
        self._opening = [config.im_start, *ids("user\n"), *ids("<user_inst>\n- Reference(s):\n")]
        self._no_reference = ids("None")
        self._fields = ids("".join(f"\n- {field}:\nNone" for field in UNUSED_FIELDS) + "\n- Text:\n")
        self._closing = [*ids("\n</user_inst>"), config.im_end, *ids("\n"), config.im_start, *ids("assistant\n")]
        self.fixed_rows = (
            len(self._opening) + max(len(self._no_reference), 2) + len(self._fields) + len(self._closing) + 1
        )
        """The most rows that a prompt has besides its text and its reference."""

    def prefix(self, cloned: Codes | None) -> PromptRows:
        """All the rows before the text. `cloned` is the reference of `voice_clone`."""
        config = self._config
        if cloned is None:
            return self._text([*self._opening, *self._no_reference, *self._fields])
        return np.concatenate(
            [
                self._text([*self._opening, config.audio_start]),
                self._audio(config.user_slot, cloned),
                self._text([config.audio_end, *self._fields]),
            ]
        )

    def suffix(self, text_ids: Sequence[int], spoken: Codes) -> PromptRows:
        """The text, and the frames of it that are already spoken: in `continuation`, the reference's."""
        return np.concatenate([self._text([*text_ids, *self._closing, self._config.audio_start]), self.speech(spoken)])

    def speech(self, codes: Codes) -> PromptRows:
        return self._audio(self._config.assistant_slot, codes)

    def _text(self, ids: Sequence[int]) -> PromptRows:
        rows = np.full((len(ids), 1 + self._config.codebooks), self._config.pad_code, np.int64)
        rows[:, 0] = ids
        return rows

    def _audio(self, slot_id: int, codes: Codes) -> PromptRows:
        rows = self._text([slot_id] * len(codes))
        rows[:, 1 : 1 + codes.shape[1]] = codes
        return rows
