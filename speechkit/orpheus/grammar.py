"""The frame grammar: each position of a speech turn admits only its own slot's ids."""

import torch

from speechkit.orpheus.vocabulary import FRAME_TOKENS, SPEECH_IDS, STOP_IDS, slot_ids


class FrameGrammar:
    def __init__(self, device: torch.device | str) -> None:
        banned = torch.ones(FRAME_TOKENS, SPEECH_IDS.stop, dtype=torch.bool)
        for slot in range(FRAME_TOKENS):
            banned[slot, slot_ids(slot).start : slot_ids(slot).stop] = False
        banned[0, list(STOP_IDS)] = False  # Speech may end only between frames.
        self._banned = banned[:, SPEECH_IDS.start :].contiguous().to(device)

    def apply(self, logits: torch.Tensor, generated: torch.Tensor) -> torch.Tensor:
        """Mask `logits` in place. `generated` holds each row's count of tokens so far."""
        logits[:, : SPEECH_IDS.start] = -torch.inf
        logits[:, SPEECH_IDS.stop :] = -torch.inf
        speech = logits[:, SPEECH_IDS.start : SPEECH_IDS.stop]
        speech.masked_fill_(self._banned[generated % FRAME_TOKENS], -torch.inf)
        return logits
