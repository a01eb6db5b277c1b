import asyncio
import unicodedata
from contextlib import closing

import numpy as np
import regex
import torch
from transformers import AutoModelForCTC, AutoProcessor, Wav2Vec2CTCTokenizer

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


@torch.inference_mode()
def theirs(folder, clips, adapter=None):
    """Each clip's logits and text, without the markers that transformers leaves in it."""
    processor, model = (
        AutoProcessor.from_pretrained(folder),
        AutoModelForCTC.from_pretrained(folder),
    )
    if adapter:
        model.load_adapter(adapter)
        # In transformers 4, set_target_lang leaves the first language's markers on their ids.
        processor.tokenizer = Wav2Vec2CTCTokenizer(
            folder / "vocab.json", unk_token="[UNK]", pad_token="[PAD]", target_lang=adapter
        )
    inputs = (processor(audio=clip, sampling_rate=16000, return_tensors="pt") for clip in clips)
    logits = [model(**each).logits[0].numpy() for each in inputs]
    texts = (regex.sub(r"\[UNK\]|</?s>", "", processor.decode(each.argmax(1))) for each in logits)
    return logits, [unicodedata.normalize("NFC", " ".join(text.split())) for text in texts]
