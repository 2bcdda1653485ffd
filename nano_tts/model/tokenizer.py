"""Text to token ids."""

import re
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from nano_tts.model.files import damaged

# The vocabulary spells its control tokens out, so that typing `<|im_end|>` would otherwise end the prompt.
CONTROL_TOKEN = re.compile(r"<(?=\|\w+\|>|/?user_inst>)")


class Tokenizer:
    def __init__(self, path: Path) -> None:
        self._processor = SentencePieceProcessor()
        try:
            # From bytes, since SentencePiece cannot open a path with non-ASCII letters on Windows.
            self._processor.load_from_serialized_proto(path.read_bytes())
        except (OSError, RuntimeError) as error:
            raise damaged(path, error) from error
        self.size: int = self._processor.vocab_size()

    def encode_template(self, text: str) -> list[int]:
        """Ids for the prompt's own words, control tokens included."""
        return list(self._processor.encode(text))

    def encode(self, text: str) -> list[int]:
        """Ids for a user's words, which are never control tokens."""
        return self.encode_template(CONTROL_TOKEN.sub("< ", text.encode(errors="ignore").decode()))

    def count(self, text: str) -> int:
        return len(self.encode(text))
