"""Whisper on CTranslate2."""

import math
from dataclasses import dataclass, replace
from typing import Any

import ctranslate2
import numpy as np
import psutil
from numpy.typing import NDArray

from speechkit.audio.mel import HOP
from speechkit.core.batcher import Batcher
from speechkit.core.options import TranscribeOptions
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE, Recognition, Segment
from speechkit.models.whisper.checkpoint import (
    CONTEXT_TOKENS,
    Checkpoint,
    Language,
    is_timed,
    token_cap,
)
from speechkit.models.whisper.on_ctranslate2.convert import converted
from speechkit.models.whisper.on_ctranslate2.encoder import Encoder
from speechkit.models.whisper.on_ctranslate2.log_mel import log_mel
from speechkit.models.whisper.segments import read_segments, with_words
from speechkit.models.whisper.vocabulary import SECONDS_PER_TIMESTAMP

BATCH_WINDOWS = 8
MOST_THREADS = 8
WORKERS = 2
"""Each may use every core: a lone clip gets them all, and two batches fill each other's gaps."""
FULL_FRAMES = 3000
SHORT_FRAMES = (1500, 2000, 2500)
"""A window need not be padded to 30 s, but under 15 s, or with little padding, Whisper loops."""
LEAST_PADDING_FRAMES = 200
SHORT_LANGUAGE_PROBABILITY = 0.8
SHORT_CONFIDENCE = 0.67


@dataclass(frozen=True)
class _Job:
    samples: Samples
    options: TranscribeOptions
    frames: int


class CTranslate2Whisper:
    parallel_windows = 2 * WORKERS * BATCH_WINDOWS

    def __init__(self, checkpoint: Checkpoint, short_languages: tuple[str, ...]) -> None:
        """`short_languages` are those in which this checkpoint is known to need no full window."""
        self._short_languages = short_languages
        self.abilities = checkpoint.abilities("Whisper on CTranslate2", word_times=True)
        self._checkpoint = checkpoint
        vocabulary = self._vocabulary = checkpoint.vocabulary
        language_ids = [*vocabulary.languages.values()]
        folder = converted(checkpoint.folder, vocabulary.tokens, language_ids, checkpoint.adapter)
        threads = min(psutil.cpu_count(logical=False) or 1, MOST_THREADS)
        self._encoder = Encoder(folder, threads)
        self._model = ctranslate2.models.Whisper(
            str(folder), compute_type="int8", inter_threads=WORKERS, intra_threads=threads
        )
        self._batches = Batcher("whisper", self._run, BATCH_WINDOWS, WORKERS)

    async def recognize(
        self, samples: Samples, options: TranscribeOptions, priority: int
    ) -> Recognition:
        needed = len(samples) // HOP + LEAST_PADDING_FRAMES
        frames = next((size for size in SHORT_FRAMES if size >= needed), None)
        may_be_short = bool(self._short_languages) and not options.translate
        if frames and may_be_short and options.language in (None, *self._short_languages):
            heard = await self._submit(_Job(samples, options, frames), priority)
            if self._is_sound(heard):
                return heard
        return await self._submit(_Job(samples, options, FULL_FRAMES), priority)

    def close(self) -> None:
        self._batches.close()

    async def _submit(self, job: _Job, priority: int) -> Recognition:
        decoding = replace(job.options, language=None, word_times=False)
        kind = (decoding, is_timed(len(job.samples)), job.frames)
        return await self._batches.submit(job, priority, kind)

    def _is_sound(self, heard: Recognition) -> bool:
        return (
            heard.language in self._short_languages
            and (heard.language_probability or 1) >= SHORT_LANGUAGE_PROBABILITY
            and (heard.confidence or 0) >= SHORT_CONFIDENCE
            and not heard.truncated
        )

    def _run(self, jobs: list[_Job]) -> list[Recognition]:
        checkpoint, options = self._checkpoint, jobs[0].options
        # Only the decoder gains from a batch. The encoder's attention would outgrow the caches.
        states = np.stack([self._encode(job) for job in jobs])
        encoded = ctranslate2.StorageView.from_array(states)
        languages = self._languages(jobs, encoded)
        if jobs[0].frames < FULL_FRAMES and not any(
            language.reported in self._short_languages for language in languages
        ):
            return [Recognition(())] * len(jobs)  # They will all be heard again, in full.
        context, warnings = checkpoint.context(options)
        ending = [] if is_timed(len(jobs[0].samples)) else [self._vocabulary.no_timestamps]
        starts = [checkpoint.start(language.token, options) for language in languages]
        prompts = [[*context, *start, *ending] for start in starts]
        caps = [token_cap(len(job.samples), options) for job in jobs]
        results = self._model.generate(
            encoded,
            prompts,
            beam_size=options.beam_size,
            # It generates at most half of this, and at most what the prompt leaves of it.
            max_length=min(CONTEXT_TOKENS, max(caps) + max(*caps, len(prompts[0]))),
            sampling_topk=0 if options.temperature else 1,
            sampling_temperature=max(options.temperature, 0.01) if options.temperature else 1,
            return_scores=True,
            return_no_speech_prob=True,
        )
        recognitions = []
        for index, (job, result) in enumerate(zip(jobs, results, strict=True)):
            tokens = result.sequences_ids[0][: caps[index]]
            # Its score leaves the end token out of the count, and OpenAI's figure includes it.
            length = len(result.sequences_ids[0])
            average = result.scores[0] * length / (length + 1) if length else None
            window = Segment(
                "",
                0.0,
                len(job.samples) / RECOGNITION_RATE,
                temperature=options.temperature,
                avg_logprob=average,
                no_speech_prob=result.no_speech_prob,
            )
            segments = read_segments(tokens, self._vocabulary, window)
            if job.options.word_times and segments:
                own = states[index : index + 1]
                segments = self._aligned(segments, own, starts[index], len(job.samples))
            recognitions.append(
                Recognition(
                    tuple(segments),
                    language=languages[index].reported,
                    language_probability=languages[index].probability,
                    confidence=None if average is None else math.exp(average),
                    truncated=len(tokens) >= caps[index],
                    token_cap=caps[index],
                    prompt_tokens=len(prompts[index]),
                    warnings=warnings,
                )
            )
        return recognitions

    def _encode(self, job: _Job) -> NDArray[np.float32]:
        return self._encoder.encode(log_mel(job.samples, self._model.n_mels, job.frames))

    def _languages(self, jobs: list[_Job], encoded: Any) -> list[Language]:
        languages = [self._checkpoint.language(job.options.language) for job in jobs]
        if any(language.token is None for language in languages):
            for index, ranking in enumerate(self._model.detect_language(encoded)):
                token, probability = ranking[0]
                languages[index] = languages[index].or_detected(token.strip("<|>"), probability)
        return languages

    def _aligned(
        self, segments: list[Segment], encoded: Any, start: list[int], samples: int
    ) -> list[Segment]:
        tokens = [token for segment in segments for token in segment.tokens]
        (result,) = self._model.align(
            ctranslate2.StorageView.from_array(encoded),
            start,
            [tokens],
            max(samples // HOP, 16),  # Its median filter needs a few frames.
        )
        # The path pairs tokens with steps of audio; a token starts where the path reaches it.
        path = np.array(result.alignments)
        reached = np.searchsorted(path[:, 0], np.arange(len(tokens) + 1)).clip(max=len(path) - 1)
        times = (path[reached, 1] * SECONDS_PER_TIMESTAMP).tolist()
        return with_words(segments, self._vocabulary, times, result.text_token_probs)
