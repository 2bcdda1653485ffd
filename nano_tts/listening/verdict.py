"""Whether a take says its text, going by how much sound each token got and how much it surprised Whisper.

Surprise alone will not do, since a rare name surprises as much as a missing word. But the name takes time to say.
The numbers were chosen on other texts than those that `nano-tts bench --only hearing` measures.
Time is in frames of 20 ms.
"""

import numpy as np

from nano_tts.listening.warping import Frames, Scores

MISSING = "words may be missing"
EXTRA = "it may repeat itself or run on"
OTHER_WORDS = "it may say other words"

_USUAL_FRAMES_PER_LETTER, _FRAMES_PER_LETTER = 2.2, (1.5, 3.5)
_MISSING_LIMIT, _EXTRA_LIMIT, _SURPRISE_LIMIT = 11.5, 18.0, 5.0
_MAX_SURPRISE = 12.0
_FRAMES_TO_SPELL = 7


def doubts(
    letters: Scores, capitals: Scores, surprise: Scores, frames_by_contrast: Frames, frames_by_share: Frames
) -> dict[str, float]:
    """Each fault's evidence, where 1 is enough. All five have an entry for each token, and one for the text's end.

    `letters` is 0 for punctuation, and `capitals` counts those in acronyms, which may or may not be spelt out.
    `surprise` is in nats, and the frames are those with sound in them.
    """
    is_said, surprise = letters > 0, np.minimum(surprise, _MAX_SURPRISE)

    frames = frames_by_contrast
    least = 0.7 * _expected(letters, frames)
    squeezed = least - frames + 0.5 * surprise * (frames < least)

    frames = frames_by_share
    expected = _expected(letters, frames)
    # Punctuation often gets the end of the word before it.
    stretched = frames - expected - np.where(is_said, 5, 12) + 0.5 * surprise * (frames > expected)
    stretched -= _FRAMES_TO_SPELL * capitals

    return {
        MISSING: _worst_run(squeezed[is_said]) / _MISSING_LIMIT,
        EXTRA: _worst_run(stretched) / _EXTRA_LIMIT,
        # A text of a word or two gives Whisper nothing to go on, so a few more count as having been expected.
        OTHER_WORDS: float(surprise[is_said].sum() / (is_said.sum() + 4)) / _SURPRISE_LIMIT,
    }


def _expected(letters: Scores, frames: Frames) -> Scores:
    """At the take's own pace, so that it holds for any voice and language, unless there is too little to tell by."""
    is_said = letters > 0
    sizes = (letters + 1) * is_said
    pace = np.median(np.r_[frames[is_said] / sizes[is_said], [_USUAL_FRAMES_PER_LETTER] * 3])
    return np.asarray(sizes * np.clip(pace, *_FRAMES_PER_LETTER))


def _worst_run(values: Scores) -> float:
    """The greatest sum of neighbours."""
    sums = np.r_[0, np.cumsum(values)]
    return float((sums - np.minimum.accumulate(sums)).max())
