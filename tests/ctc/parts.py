import asyncio
from contextlib import closing

import numpy as np

from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.settings import Settings
from speechkit.models.backend import LoadRequest
from speechkit.models.checkpoints.source import Model
from speechkit.models.ctc.loader import CTC


def noise(samples):
    draw = np.random.default_rng(samples)
    swell = np.sin(np.arange(samples) / 900) ** 2 + 0.05
    return (0.2 * swell * draw.standard_normal(samples) + 0.01).astype(np.float32)


def load(model, gpu_share=None, **settings):
    request = LoadRequest(Model(str(model)), Settings(**settings), lambda: gpu_share)
    return closing(CTC.load(request))


def recognize(recognizer, windows):
    """Recognizes each pair of samples and a language, all at once."""

    async def together():
        return await asyncio.gather(
            *(
                recognizer.recognize(samples, TranscribeOptions(code, word_times=True), Priority())
                for samples, code in windows
            )
        )

    return asyncio.run(together())
