"""A window's audio as the prompts that CachingWhisper takes."""

import asyncio
import uuid
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from speechkit.audio.mel import log_mel
from speechkit.core.speech import Samples
from speechkit.models.whisper.frames import FRAMES_PER_STATE


@dataclass(frozen=True, eq=False)
class WindowFeatures:
    """The requests that are made of one such object share an encoding, and no others do."""

    mel: NDArray[np.float32]
    number: int = field(default_factory=count().__next__, init=False)

    @classmethod
    async def of(cls, samples: Samples, mel_bins: int, frames: int) -> Self:
        return cls(await asyncio.to_thread(log_mel, samples, mel_bins, frames))

    def prompt(
        self, tokens: list[int], adapter: int, state_indices: NDArray[np.int64] | None = None
    ) -> dict[str, Any]:
        """The decoder attends to the states at `state_indices`, or to all.

        It is built here because vLLM's renderer would make 30 s of features for each request, and
        put a start token before Whisper's earlier text, where training had none.
        """
        import torch
        from vllm.multimodal import inputs

        def element(data: Any, is_for_the_host: bool = False) -> Any:
            kind = inputs.MultiModalBatchedField(keep_on_cpu=is_for_the_host)
            return inputs.MultiModalFieldElem(data=torch.as_tensor(data), field=kind)

        frames = self.mel.shape[1]
        if state_indices is None:
            state_indices = np.arange(frames // FRAMES_PER_STATE)
        audio = {
            "input_features": element(self.mel),
            "state_indices": element(state_indices),
            "key": element([frames, adapter, self.number], is_for_the_host=True),
        }
        decoder = {
            "type": "multimodal",
            "prompt_token_ids": tokens,
            "mm_kwargs": inputs.MultiModalKwargsItems(audio=[inputs.MultiModalKwargsItem(audio)]),
            "mm_hashes": {"audio": [uuid.uuid4().hex]},  # vLLM itself is to share nothing.
            "mm_placeholders": {
                "audio": [inputs.PlaceholderRange(offset=0, length=len(state_indices))]
            },
        }
        encoder = {"type": "token", "prompt_token_ids": [0] * len(state_indices)}
        return {"type": "enc_dec", "encoder_prompt": encoder, "decoder_prompt": decoder}
