import numpy as np
import pytest
import torch

from nano_tts.model.lm import choose
from nano_tts.model.sampling import NOT_FINITE, Sampling

DRAWS = 2000


def shares(logits, sampling, seen=()):
    """How often each code is chosen, over evenly spread uniform numbers."""
    logits = torch.tensor(logits, dtype=torch.float32).expand(DRAWS, -1)
    mask = torch.zeros_like(logits, dtype=torch.bool)
    mask[:, list(seen)] = True
    chosen = choose(logits, torch.tensor([sampling]).expand(DRAWS, -1), (torch.arange(DRAWS) + 0.5) / DRAWS, mask)
    return np.bincount(chosen, minlength=logits.shape[1]) / DRAWS


@pytest.mark.parametrize(
    ("sampling", "weights"),
    [
        (Sampling(1.0), [0.2, 0.4, 0.1, 0.3]),
        (Sampling(0.5), [0.04, 0.16, 0.01, 0.09]),
        (Sampling(0.0), [0, 1, 0, 0]),
        (Sampling(1e-30), [0, 1, 0, 0]),
        (Sampling(1.0, top_k=2), [0, 4, 0, 3]),
        (Sampling(1.0, top_k=99), [2, 4, 1, 3]),
        (Sampling(1.0, top_p=0.75), [2, 4, 0, 3]),
        (Sampling(1.0, top_p=0.01), [0, 1, 0, 0]),
        # Top-p is of what top-k has left: 0.7 of 0.9 is already past 0.75.
        (Sampling(1.0, top_k=3, top_p=0.75), [0, 4, 0, 3]),
    ],
)
def test_the_distribution(sampling, weights):
    np.testing.assert_allclose(shares(np.log([0.2, 0.4, 0.1, 0.3]), sampling), weights / np.sum(weights), atol=1e-3)


@pytest.mark.parametrize("logits", [[2.0, 1.9], [-1.9, -2.0]])
def test_the_penalty_lowers_seen_codes_of_either_sign_even_when_greedy(logits):
    assert shares(logits, Sampling(repetition_penalty=1.2)).tolist() == [1, 0]
    assert shares(logits, Sampling(repetition_penalty=1.2), seen=[0]).tolist() == [0, 1]


def test_logits_that_are_not_finite_spoil_only_their_row():
    logits = torch.tensor([[0, torch.nan], [0, 1], [torch.inf, 0]])
    assert choose(logits, torch.tensor([Sampling()] * 3), torch.zeros(3)).tolist() == [NOT_FINITE, 1, NOT_FINITE]
