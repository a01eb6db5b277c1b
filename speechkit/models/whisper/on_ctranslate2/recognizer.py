"""Whisper on CTranslate2."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import ctranslate2
import numpy as np
import psutil

from speechkit.audio.mel import HOP
from speechkit.core.batcher import Batcher
from speechkit.core.options import TranscribeOptions, WordTimesUse
from speechkit.core.priority import Priority
from speechkit.core.protocols import LanguageDetector
from speechkit.core.speech import Samples
from speechkit.core.transcript import (
    RECOGNITION_RATE,
    LanguageProbs,
    Recognition,
    Segment,
    joined_text,
)
from speechkit.models.whisper.checkpoint import (
    CONTEXT_TOKENS,
    Checkpoint,
    LanguageChoice,
    is_timed,
    token_cap,
)
from speechkit.models.whisper.frames import SampleSpans, least_frames, with_least_padding
from speechkit.models.whisper.keywords import with_keywords
from speechkit.models.whisper.on_ctranslate2.convert import converted
from speechkit.models.whisper.on_ctranslate2.encodings import Encodings, States
from speechkit.models.whisper.on_ctranslate2.networks import WORKERS, Networks
from speechkit.models.whisper.segments import read_segments, with_logprobs, with_words
from speechkit.models.whisper.vocabulary import SECONDS_PER_TIMESTAMP
from speechkit.text.split import split_sentences

BATCH_WINDOWS = 8
SAMPLING = ("top_k", "repetition_penalty", "length_penalty")
MIN_PROBABILITY = 1e-30
WITHOUT_ALIGNMENT: dict[str, Any] = {
    "word_times": False,
    "word_times_use": WordTimesUse.REQUIRED,
    "logprobs": False,
}
"""Windows that differ only in these share a batch."""
MEDIAN_WIDTH = 7
ROUGH_STEP = 4
"""Aligning with every fourth state takes a third of the time, and moves few words by 0.1 s."""


@dataclass(frozen=True)
class _DecodeJob:
    encodings: Encodings
    frames: int
    options: TranscribeOptions

    @property
    def samples(self) -> Samples:
        return self.encodings.samples


@dataclass(frozen=True)
class _DetectJob:
    encodings: Encodings
    spans: SampleSpans | None


@dataclass(frozen=True)
class _CTranslate2Window:
    model: "CTranslate2Whisper"
    encodings: Encodings
    priority: Priority
    reuses_encoding: bool

    async def detect(self) -> LanguageProbs:
        return (await self.model.detect(_DetectJob(self.encodings, None), self.priority))[0]

    async def detect_parts(self, spans: SampleSpans) -> list[LanguageProbs]:
        return await self.model.detect(_DetectJob(self.encodings, spans), self.priority)

    async def recognize(self, options: TranscribeOptions) -> Recognition:
        write = partial(self.model.write, self.encodings, priority=self.priority)
        return await with_keywords(write, options, self.model.vocabulary)


class CTranslate2Whisper(LanguageDetector):
    parallel_windows = 2 * WORKERS * BATCH_WINDOWS

    def __init__(self, checkpoint: Checkpoint, short_languages: tuple[str, ...]) -> None:
        """`short_languages` are those in which this checkpoint is known to need no full window."""
        self._short_languages = short_languages
        self.abilities = checkpoint.abilities(
            "Whisper on CTranslate2", word_times=True, sampling=SAMPLING
        )
        self.detects_languages = checkpoint.detects_languages
        self._checkpoint = checkpoint
        vocabulary = self.vocabulary = checkpoint.vocabulary
        language_ids = [*vocabulary.languages.values()]
        folder = converted(checkpoint.folder, vocabulary.tokens, language_ids, checkpoint.adapter)
        self._networks = Networks(folder, psutil.cpu_count(logical=False) or 1)
        self._mel_bins: int = self._networks.decoder.n_mels
        self._batches: Batcher[Any, Any] = Batcher("whisper", self._run, BATCH_WINDOWS, WORKERS)

    def encode(self, samples: Samples, priority: Priority) -> _CTranslate2Window:
        samples = self._checkpoint.prepared(samples)
        frames = least_frames(samples, self._short_languages)
        are_local = self._checkpoint.has_local_states
        encodings = Encodings(self._networks, self._mel_bins, samples, frames, are_local)
        return _CTranslate2Window(self, encodings, priority, are_local)

    def close(self) -> None:
        self._batches.close()

    async def detect(self, job: _DetectJob, priority: Priority) -> list[LanguageProbs]:
        # With the encoding made it is a moment's work, and a window's text is waiting for it.
        urgency = priority.value - 0.5 if job.encodings.is_made else priority.value
        return list(await self._batches.submit(job, urgency, kind=object()))

    async def write(
        self, encodings: Encodings, options: TranscribeOptions, priority: Priority
    ) -> Recognition:
        return await with_least_padding(
            lambda frames: self._submit(_DecodeJob(encodings, frames, options), priority),
            encodings.frames,
            options,
            self._short_languages,
            priority,
        )

    async def _submit(self, job: _DecodeJob, priority: Priority) -> Recognition:
        decoding = replace(job.options, language=None, **WITHOUT_ALIGNMENT)
        kind = (decoding, is_timed(len(job.samples)), job.frames)
        result: Recognition = await self._batches.submit(job, priority.value, kind)
        return result

    def _run(self, jobs: list[Any]) -> Sequence[object]:
        with self._networks.working():
            if not isinstance(job := jobs[0], _DetectJob):
                return self._decode(jobs)
            states = job.encodings.for_detection(job.spans)
            return [self._detected(ctranslate2.StorageView.from_array(states))]

    def _decode(self, jobs: list[_DecodeJob]) -> list[Recognition]:
        checkpoint, options = self._checkpoint, jobs[0].options
        # Only the decoder gains from a batch. The encoder's attention would outgrow the caches.
        states = np.stack([job.encodings.padded_to(job.frames) for job in jobs])
        encoded = ctranslate2.StorageView.from_array(states)
        languages = self._languages(jobs, encoded)
        length_penalty = options.sampling.get("length_penalty", 1)
        context, warnings = checkpoint.context(options)
        ending = [] if is_timed(len(jobs[0].samples)) else [self.vocabulary.no_timestamps]
        starts = [checkpoint.start(language.token, options) for language in languages]
        prompts = [[*context, *start, *ending] for start in starts]
        caps = [token_cap(len(job.samples), options) for job in jobs]
        words = len(self.vocabulary.tokens)
        results = self._networks.decoder.generate(
            encoded,
            prompts,
            beam_size=options.beam_size,
            # It generates at most half of this, and at most what the prompt leaves of it.
            max_length=min(CONTEXT_TOKENS, max(caps) + max(*caps, len(prompts[0]))),
            length_penalty=length_penalty,
            repetition_penalty=options.repetition_penalty or 1,
            sampling_topk=min(max(0, options.top_k or 0), words) if options.temperature else 1,
            sampling_temperature=max(options.temperature, 0.01) if options.temperature else 1,
            return_scores=True,
            return_no_speech_prob=True,
        )
        recognitions = []
        for index, (job, result) in enumerate(zip(jobs, results, strict=True)):
            tokens = result.sequences_ids[0][: caps[index]]
            # Its score leaves the end token out of the count, and OpenAI's figure includes it.
            length = len(result.sequences_ids[0])
            average = result.scores[0] * length**length_penalty / (length + 1) if length else None
            window = Segment(
                "",
                0.0,
                len(job.samples) / RECOGNITION_RATE,
                temperature=options.temperature,
                avg_logprob=average,
                no_speech_prob=result.no_speech_prob,
            )
            segments = read_segments(tokens, self.vocabulary, window)
            if segments and _needs_alignment(job.options, segments):
                segments = self._aligned(segments, states[index : index + 1], starts[index], job)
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

    def _detected(self, encoded: Any) -> list[LanguageProbs]:
        rankings = self._networks.decoder.detect_language(encoded)
        return [{token.strip("<|>"): prob for token, prob in each} for each in rankings]

    def _languages(self, jobs: list[_DecodeJob], encoded: Any) -> list[LanguageChoice]:
        languages = [self._checkpoint.language(job.options.language) for job in jobs]
        if any(language.token is None for language in languages):
            for index, probs in enumerate(self._detected(encoded)):
                languages[index] = languages[index].or_detected(probs)
        return languages

    def _aligned(
        self, segments: list[Segment], encoded: States, start: list[int], job: _DecodeJob
    ) -> list[Segment]:
        """Generating gives no figure for each token, so the text is run through once more."""
        tokens = [token for segment in segments for token in segment.tokens]
        is_rough = job.options.word_times_use is WordTimesUse.COVERAGE and not job.options.logprobs
        step, width = (ROUGH_STEP, 1) if is_rough else (1, MEDIAN_WIDTH)
        (result,) = self._networks.decoder.align(
            ctranslate2.StorageView.from_array(np.ascontiguousarray(encoded[:, ::step])),
            start,
            [tokens],
            max(len(job.samples) // HOP // step, 16),  # Its median filter needs a few frames.
            median_filter_width=width,
        )
        if job.options.logprobs:
            logprobs = np.log(np.maximum(result.text_token_probs, MIN_PROBABILITY)).tolist()
            segments = with_logprobs(segments, self.vocabulary, zip(tokens, logprobs, strict=False))
        if not job.options.word_times:
            return segments
        # The path pairs tokens with steps of audio; a token starts where the path reaches it.
        path = np.array(result.alignments)
        reached = np.searchsorted(path[:, 0], np.arange(len(tokens) + 1)).clip(max=len(path) - 1)
        times = (path[reached, 1] * step * SECONDS_PER_TIMESTAMP).tolist()
        return with_words(segments, self.vocabulary, times, result.text_token_probs)


def _needs_alignment(options: TranscribeOptions, segments: list[Segment]) -> bool:
    is_for_sentences = options.word_times_use is WordTimesUse.SENTENCES
    if is_for_sentences and len(split_sentences(joined_text(segments))) == 1:
        return options.logprobs
    return options.word_times or options.logprobs
