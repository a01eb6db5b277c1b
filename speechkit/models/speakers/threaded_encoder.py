"""What the speaker encoders share: a thread of their own, which takes one job at a time."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from speechkit.core.batcher import Batcher
from speechkit.core.protocols import SpeakerEncoder
from speechkit.core.speech import Samples


class ThreadedEncoder(SpeakerEncoder, ABC):
    def __init__(self) -> None:
        """Call it last, so that a model that fails to load leaves no thread."""
        self._jobs: Batcher[Sequence[Samples], NDArray[np.float32]] = Batcher(
            "speakers", lambda jobs: [self._embed(clips) for clips in jobs]
        )

    async def embed(self, clips: Sequence[Samples]) -> NDArray[np.float32]:
        return await self._jobs.submit(clips)

    def close(self) -> None:
        self._jobs.close()

    @abstractmethod
    def _embed(self, clips: Sequence[Samples]) -> NDArray[np.float32]: ...
