"""Piper speech whose word boundaries come from Piper's own durations, not from a recognizer."""

import jiwer
import numpy as np
from piper import PiperVoice, SynthesisConfig

from speechkit.audio.resample import resample
from speechkit.core.speech import Samples
from speechkit.models.orpheus.vocabulary import SAMPLE_RATE
from speechkit.models.piper.loader import find_piper_voice
from speechkit.models.piper.synthesizer import PEAK


class AlignedPiper:
    def __init__(self, voice: str) -> None:
        self._voice = PiperVoice.load(find_piper_voice(voice), include_alignments=True)

    def speak(self, text: str) -> tuple[Samples, list[int]]:
        """The speech, and the sample at which each word starts and at which the last one ends."""
        config, rate = SynthesisConfig(volume=PEAK), self._voice.config.sample_rate
        audio, phonemes, starts = np.zeros(0, np.float32), "", list[int]()
        for sentence in self._voice.synthesize(text, config, include_alignments=True):
            assert sentence.phoneme_alignments is not None
            # They begin with a start mark, and close with an end mark, which stands for a space.
            lengths = [phoneme.num_samples for phoneme in sentence.phoneme_alignments]
            starts += (len(audio) + np.cumsum(lengths[:-1])).tolist()
            phonemes += "".join(sentence.phonemes) + " "
            audio = np.concatenate([audio, sentence.audio_float_array])
        bounds = [starts[at] * SAMPLE_RATE // rate for at in self._boundaries(text, phonemes[:-1])]
        return resample(audio, rate, SAMPLE_RATE), bounds

    def _boundaries(self, text: str, phonemes: str) -> list[int]:
        """The phonemizer joins words such as "of the", so its spaces are not enough."""
        words = ["".join(self._voice.phonemize(word)[0]).strip() for word in text.split()]
        places: list[int] = []
        for chunk in jiwer.process_characters(" ".join(words), phonemes).alignments[0]:
            for step in range(chunk.ref_end_idx - chunk.ref_start_idx):
                places.append(min(chunk.hyp_start_idx + step, chunk.hyp_end_idx))
        firsts = np.cumsum([0, *(len(word) + 1 for word in words[:-1])])
        return [*(places[first] for first in firsts), len(phonemes)]
