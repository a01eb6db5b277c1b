"""Whisper on vLLM."""

import copy
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from speechkit.core.options import SAMPLING_FIELDS, TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import LanguageDetector
from speechkit.core.speech import Samples
from speechkit.core.tasks import gather_or_cancel
from speechkit.core.transcript import RECOGNITION_RATE, LanguageProbs, Recognition, Segment
from speechkit.models.lora.adapter import Adapter
from speechkit.models.vllm.engine import (
    MOST_LOGPROBS,
    EmbeddedEngine,
    EngineOwner,
    device_arguments,
    prepare_environment,
)
from speechkit.models.vllm.logprobs import Hypothesis, beam_search, language_shares
from speechkit.models.vllm.lora import LoraRequests
from speechkit.models.whisper.checkpoint import CONTEXT_TOKENS, Checkpoint, is_timed, token_cap
from speechkit.models.whisper.frames import (
    EXCERPT_FRAMES,
    SampleSpans,
    excerpts,
    least_frames,
    part_indices,
    with_least_padding,
)
from speechkit.models.whisper.keywords import with_keywords
from speechkit.models.whisper.on_vllm.features import WindowFeatures
from speechkit.models.whisper.segments import read_segments, with_logprobs

BANNED = -100.0


class _VllmWindow:
    """A window with its features, by which the engine's worker knows their encoding."""

    reuses_encoding = False
    """False, since each part is a request, which takes a GPU's step off its CUDA graph."""

    def __init__(self, model: "VllmWhisper", samples: Samples, priority: Priority) -> None:
        self._model = model
        self._samples = samples
        self._priority = priority
        self._least_frames = least_frames(samples, model.short_languages)
        self._features: dict[int, WindowFeatures] = {}
        self._language_probs: LanguageProbs = {}

    async def detect(self) -> LanguageProbs:
        if not self._language_probs:
            features = await self._padded_to(self._most_frames)
            self._language_probs = await self._model.detect(features, self._priority.value)
        return self._language_probs

    async def detect_parts(self, spans: SampleSpans) -> list[LanguageProbs]:
        if self._model.checkpoint.has_local_states:
            features = await self._padded_to(frames := self._most_frames)
            detect = partial(self._model.detect, features, self._priority.value)
            state_indices = part_indices(self._samples, frames, spans)
            if _agree(part_probs := await gather_or_cancel(map(detect, state_indices))):
                return part_probs
        # Where the language may change, a phrase's states are coloured by its neighbours.
        return await gather_or_cancel(map(self._detect_alone, excerpts(self._samples, spans)))

    async def recognize(self, options: TranscribeOptions) -> Recognition:
        return await with_keywords(self._decode, options, self._model.vocabulary)

    async def _decode(self, options: TranscribeOptions) -> Recognition:
        model = self._model

        async def decode(frames: int) -> Recognition:
            features = await self._padded_to(frames)
            recognition, language_probs = await model.decode(
                self._samples, features, options, self._priority.value
            )
            self._language_probs = language_probs or self._language_probs
            return recognition

        return await with_least_padding(
            decode, self._least_frames, options, model.short_languages, self._priority
        )

    async def _detect_alone(self, excerpt: Samples) -> LanguageProbs:
        features = await WindowFeatures.of(excerpt, self._model.mel_bins, EXCERPT_FRAMES)
        return await self._model.detect(features, self._priority.value)

    @property
    def _most_frames(self) -> int:
        return max(self._features, default=self._least_frames)

    async def _padded_to(self, frames: int) -> WindowFeatures:
        if frames not in self._features:
            self._features[frames] = await WindowFeatures.of(
                self._samples, self._model.mel_bins, frames
            )
        return self._features[frames]


def _agree(part_probs: Sequence[LanguageProbs]) -> bool:
    """Whether one language has a majority in each."""
    return any(all(each.get(code, 0) > 0.5 for each in part_probs) for code in part_probs[0])


class VllmWhisper(EngineOwner, LanguageDetector):
    def __init__(
        self,
        checkpoint: Checkpoint,
        gpu_share: float | None,
        extra: dict[str, Any],
        windows_per_step: int,
        short_languages: tuple[str, ...],
        adapters: Sequence[Adapter] = (),
    ) -> None:
        """`short_languages` are those in which this checkpoint is known to need no full window."""
        self._checkpoints = {None: checkpoint} | {
            adapter.name: checkpoint.with_adapter(adapter) for adapter in adapters
        }
        self._abilities = {
            name: each.abilities("Whisper on vLLM", word_times=False, sampling=SAMPLING_FIELDS)
            for name, each in self._checkpoints.items()
        }
        self._adapter: str | None = None
        self.abilities = self._abilities[None]
        self.detects_languages = checkpoint.detects_languages
        self.parallel_windows = 8 if gpu_share is None else 32
        self.free_windows = 1 if gpu_share is None else self.parallel_windows // 2
        self.checkpoint = checkpoint
        self.vocabulary = checkpoint.vocabulary
        self.mel_bins: int = checkpoint.config["num_mel_bins"]
        self._short_languages = short_languages
        # This is also the encoder's budget, and the default holds only one window.
        step_tokens = windows_per_step * checkpoint.config.get("max_source_positions", 1500)
        arguments = {
            "model": str(checkpoint.folder),
            "tokenizer": str(checkpoint.tokenizer_folder),
            "dtype": "float32" if gpu_share is None else "float16",  # Whisper's own training type.
            "max_model_len": CONTEXT_TOKENS,
            "max_num_seqs": 2 * self.parallel_windows,
            "max_num_batched_tokens": step_tokens,
            "limit_mm_per_prompt": {"audio": 1},
            **device_arguments(gpu_share),
            **extra,
        }
        self._loras = LoraRequests(adapters, arguments, on_gpu=gpu_share is not None)
        arguments |= self._loras.arguments
        self._numbers = {name: number for number, name in enumerate(self._checkpoints)}
        prepare_environment()
        if adapters:
            from speechkit.models.whisper.on_vllm.adapted_model import with_adapters

            arguments, environment = with_adapters(arguments, adapters, self._numbers)
        else:
            from speechkit.models.whisper.on_vllm.caching_model import with_model

            arguments, environment = with_model(arguments), {}
        self.engine = EmbeddedEngine(arguments, environment)

    def adapted(self, name: str | None) -> Self:
        view = copy.copy(self)
        view._adapter, view.checkpoint = name, self._checkpoints[name]
        view.abilities, view.vocabulary = self._abilities[name], view.checkpoint.vocabulary
        view.detects_languages = view.checkpoint.detects_languages
        return view

    @property
    def short_languages(self) -> tuple[str, ...]:
        return self._short_languages if self._adapter is None else ()

    def encode(self, samples: Samples, priority: Priority) -> _VllmWindow:
        return _VllmWindow(self, self.checkpoint.prepared(samples), priority)

    async def decode(
        self, samples: Samples, features: WindowFeatures, options: TranscribeOptions, priority: int
    ) -> tuple[Recognition, LanguageProbs]:
        """The recognition, and the languages' probabilities, if the prompt's logprobs give them."""
        checkpoint, vocabulary = self.checkpoint, self.vocabulary
        language = checkpoint.language(options.language)
        if language.token is None:
            language = language.or_detected(await self.detect(features, priority))
        context, warnings = checkpoint.context(options)
        # vLLM has no timestamp rules, but after a first timestamp Whisper keeps writing them.
        opening = vocabulary.timestamps[0] if is_timed(len(samples)) else vocabulary.no_timestamps
        prompt = [*context, *checkpoint.start(language.token, options), opening]

        async def complete(written: Sequence[int], **sampling: Any) -> Any:
            return await self._complete(features, [*prompt, *written], priority, **sampling)

        cap = token_cap(len(samples), options)
        sampling = options.sampling
        length_penalty = sampling.pop("length_penalty", 1)
        language_probs: LanguageProbs = {}
        if (width := options.beam_size) > 1:
            banned = set(checkpoint.suppressed)
            best = await beam_search(complete, cap, width, length_penalty, [vocabulary.end], banned)
        else:
            sampling |= {"max_tokens": cap, "temperature": options.temperature}
            if is_checked := self.detects_languages and not context:
                sampling["prompt_logprobs"] = MOST_LOGPROBS
            output = await complete((), **sampling)
            steps = zip(output.token_ids, output.logprobs, strict=True)
            best = Hypothesis((*output.token_ids,), tuple(top[t].logprob for t, top in steps))
            language_probs = self._language_probs(output.prompt_logprobs[1]) if is_checked else {}
        seconds = len(samples) / RECOGNITION_RATE
        window = Segment(
            "", 0.0, seconds, temperature=options.temperature, avg_logprob=best.average()
        )
        segments = read_segments(best.tokens, vocabulary, window)
        if options.logprobs:
            scored = zip(best.tokens, best.logprobs, strict=True)
            segments = with_logprobs(segments, vocabulary, scored)
        recognition = Recognition(
            tuple(segments),
            language=language.reported,
            language_probability=language.probability,
            confidence=math.exp(best.average()),
            truncated=best.tokens[-1:] != (vocabulary.end,),
            token_cap=cap,
            prompt_tokens=len(prompt),
            warnings=warnings,
        )
        return recognition, language_probs

    async def detect(
        self,
        features: WindowFeatures,
        priority: int,
        state_indices: NDArray[np.int64] | None = None,
    ) -> LanguageProbs:
        """The languages' probabilities, from the states at `state_indices` or from all."""
        start = self.checkpoint.start(None, TranscribeOptions())
        allowed = [*self.vocabulary.languages.values()]
        output = await self._complete(
            features,
            start,
            priority,
            state_indices,
            max_tokens=1,
            allowed_token_ids=allowed,
            logprobs=MOST_LOGPROBS,
        )
        return self._language_probs(output.logprobs[0])

    def _language_probs(self, likeliest: Mapping[int, Any]) -> LanguageProbs:
        tokens = self.vocabulary.languages.items()
        return language_shares((code, likeliest[t].logprob) for code, t in tokens if t in likeliest)

    async def _complete(
        self,
        features: WindowFeatures,
        prompt: list[int],
        priority: int,
        state_indices: NDArray[np.int64] | None = None,
        **sampling: Any,
    ) -> Any:
        sampling["logit_bias"] = dict.fromkeys(self.checkpoint.suppressed, BANNED)
        request = features.prompt(prompt, self._numbers[self._adapter], state_indices)
        lora = await self._loras.request(self.engine, self._adapter)
        return await self.engine.complete(request, priority, lora, detokenize=False, **sampling)
