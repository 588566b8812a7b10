"""Which tokens Whisper may write next, for all windows at once on their device. Loads torch.

These are the rules of its own logit filters, which take one window at a time on the CPU.
"""

from typing import Any

import torch
from torch import Tensor


class TokenRules:
    def __init__(self, task: Any, device: str) -> None:
        self._first_time, self._end = task.tokenizer.timestamp_begin, task.tokenizer.eot
        _, suppressed, timestamps = task.logit_filters
        self._ids = torch.arange(task.model.dims.n_vocab, device=device)
        never = [*suppressed.suppress_tokens, task.tokenizer.no_timestamps]
        self._never = torch.isin(self._ids, torch.tensor(never, device=device))
        self._is_time = self._ids >= self._first_time
        latest = self._first_time + timestamps.max_initial_timestamp_index
        self._never_first = ~self._is_time | (self._ids > latest)

    def apply(self, logits: Tensor, written: Tensor) -> Tensor:
        """The logits, with minus infinity for what may not follow the tokens `written` so far."""
        if not written.shape[1]:
            return logits.masked_fill(self._never | self._never_first, -torch.inf)
        times = written >= self._first_time
        # Timestamps come in pairs, of which one ends a phrase and the other begins the next.
        paired = times[:, -2:].all(dim=1, keepdim=True)
        single = times[:, -1:] & ~paired
        # They never go back, and a phrase has some length.
        earliest = written.masked_fill(~times, 0).amax(dim=1, keepdim=True) + (~single).long()
        barred = self._never | (single & (self._ids < self._end))
        barred |= self._is_time & (paired | (self._ids < earliest))
        logits = logits.masked_fill(barred, -torch.inf)
        any_time = logits[:, self._first_time :].logsumexp(dim=1, keepdim=True)
        best_word = logits[:, : self._first_time].amax(dim=1, keepdim=True)
        return logits.masked_fill((any_time > best_word) & ~self._is_time, -torch.inf)
