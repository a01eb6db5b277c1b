"""A first, small job for each default model, so that no caller waits for it."""

import numpy as np

from speechkit.core.options import SamplingOptions, SpeechOptions, TranscribeOptions
from speechkit.core.priority import NEXT, Priority
from speechkit.core.protocols import Synthesizer, VoiceEncoder
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.transcribe.transcriber import Transcriber

WARM_UP_TOKENS = 35


async def warm_up_speech(synthesizer: Synthesizer) -> None:
    options = SpeechOptions(sampling=SamplingOptions(max_new_tokens=WARM_UP_TOKENS))
    async for _ in synthesizer.synthesize("Hello.", options, Priority(NEXT)):
        pass
    if synthesizer.abilities.clones and isinstance(encoder := synthesizer, VoiceEncoder):
        await encoder.encode_voice([("", np.zeros(encoder.sample_rate // 4, np.float32))], "m1")


async def warm_up_recognition(transcriber: Transcriber) -> None:
    silence = np.zeros(RECOGNITION_RATE, np.float32)
    await transcriber.transcribe(silence, TranscribeOptions())  # This stops at the VAD.
    await transcriber.recognizer.recognize(silence, TranscribeOptions(), priority=Priority())
