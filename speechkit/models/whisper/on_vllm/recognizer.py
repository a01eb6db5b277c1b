"""Whisper on vLLM."""

import copy
import math
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from typing import Any, Self

from speechkit.core.options import SAMPLING_FIELDS, TranscribeOptions
from speechkit.core.speech import Samples
from speechkit.core.tasks import gather_or_cancel
from speechkit.core.transcript import RECOGNITION_RATE, Chances, Recognition, Segment
from speechkit.models.adapter import Adapter
from speechkit.models.vllm.beam_search import Hypothesis, beam_search
from speechkit.models.vllm.engine import EmbeddedEngine, device_arguments, prepare_environment
from speechkit.models.vllm.lora import LoraRequests
from speechkit.models.whisper.checkpoint import CONTEXT_TOKENS, Checkpoint, is_timed, token_cap
from speechkit.models.whisper.keywords import with_keywords
from speechkit.models.whisper.segments import read_segments, with_logprobs

BANNED = -100.0
MOST_LOGPROBS = 20
"""vLLM's own limit. The languages that it leaves out are too unlikely to matter."""


class _Hearing:
    """vLLM keeps no encoding from one request to the next."""

    reuses_encoding = False

    def __init__(self, model: "VllmWhisper", samples: Samples, priority: int) -> None:
        self._model = model
        self._samples = samples
        self._priority = priority
        self._chances: Chances = {}

    async def detect(self) -> Chances:
        self._chances = self._chances or await self._model.detect(self._samples, self._priority)
        return self._chances

    async def detect_parts(self, spans: Sequence[tuple[int, int]]) -> list[Chances]:
        parts = (self._samples[first:end] for first, end in spans)
        return await gather_or_cancel(self._model.detect(part, self._priority) for part in parts)

    async def recognize(self, options: TranscribeOptions) -> Recognition:
        return await with_keywords(self._write, options, self._model.vocabulary)

    async def _write(self, options: TranscribeOptions) -> Recognition:
        heard, chances = await self._model.write(self._samples, options, self._priority)
        self._chances = self._chances or chances
        return heard


class VllmWhisper:
    def __init__(
        self,
        checkpoint: Checkpoint,
        gpu_share: float | None,
        extra: dict[str, Any],
        windows_per_step: int,
        adapters: Sequence[Adapter] = (),
    ) -> None:
        self._checkpoints = {None: checkpoint} | {
            adapter.name: checkpoint.with_adapter(adapter) for adapter in adapters
        }
        self._abilities = {
            name: each.abilities("Whisper on vLLM", word_times=False, sampling=SAMPLING_FIELDS)
            for name, each in self._checkpoints.items()
        }
        self._adapter: str | None = None
        self.abilities = self._abilities[None]
        self.parallel_windows = 8 if gpu_share is None else 32
        self.free_windows = 1 if gpu_share is None else self.parallel_windows // 2
        self._checkpoint = checkpoint
        self.vocabulary = checkpoint.vocabulary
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
            "mm_processor_cache_gb": 0,  # Recordings do not recur, and it would only grow.
            **device_arguments(gpu_share),
            **extra,
        }
        self._loras = LoraRequests(adapters, arguments, on_gpu=gpu_share is not None)
        arguments |= self._loras.arguments
        environment: dict[str, str] = {}
        self._labels: Mapping[str | None, Mapping[str, int]] = {None: {}}
        if adapters:
            prepare_environment()
            from speechkit.models.whisper.on_vllm.adapted_model import labels, with_adapters

            arguments, environment = with_adapters(arguments, adapters)
            self._labels = labels(adapters)
        self.engine = EmbeddedEngine(arguments, environment)

    def adapted(self, name: str | None) -> Self:
        view = copy.copy(self)
        view._adapter, view._checkpoint = name, self._checkpoints[name]
        view.abilities = self._abilities[name]
        return view

    @property
    def detects_languages(self) -> bool:
        return self._checkpoint.detects_languages

    def hear(self, samples: Samples, priority: int) -> _Hearing:
        return _Hearing(self, samples, priority)

    async def recognize(
        self, samples: Samples, options: TranscribeOptions, priority: int
    ) -> Recognition:
        return await self.hear(samples, priority).recognize(options)

    async def write(
        self, samples: Samples, options: TranscribeOptions, priority: int
    ) -> tuple[Recognition, Chances]:
        """And the languages that it expected where the prompt names one, if it could tell."""
        checkpoint, vocabulary = self._checkpoint, self.vocabulary
        language = checkpoint.language(options.language)
        if language.token is None:
            language = language.or_detected(await self.detect(samples, priority))
        context, warnings = checkpoint.context(options)
        # vLLM has no timestamp rules, but after a first timestamp Whisper keeps writing them.
        opening = vocabulary.timestamps[0] if is_timed(len(samples)) else vocabulary.no_timestamps
        prompt = [*context, *checkpoint.start(language.token, options), opening]
        cap = token_cap(len(samples), options)
        sampling = options.sampling
        length_penalty, chances = sampling.pop("length_penalty", 1), {}
        if options.beam_size > 1:
            found = await self._beam_search(samples, prompt, cap, options.beam_size, priority)
            best = max(found, key=lambda beam: beam.average(length_penalty))
        else:
            sampling |= {"max_tokens": cap, "temperature": options.temperature}
            if is_checked := self.detects_languages and not context:
                sampling["prompt_logprobs"] = MOST_LOGPROBS
            output = await self._complete(samples, prompt, priority, **sampling)
            steps = zip(output.token_ids, output.logprobs, strict=True)
            best = Hypothesis((*output.token_ids,), tuple(top[t].logprob for t, top in steps))
            chances = self._chances(output.prompt_logprobs[1]) if is_checked else {}
        seconds = len(samples) / RECOGNITION_RATE
        window = Segment(
            "", 0.0, seconds, temperature=options.temperature, avg_logprob=best.average()
        )
        segments = read_segments(best.tokens, vocabulary, window)
        if options.logprobs:
            scored = zip(best.tokens, best.logprobs, strict=True)
            segments = with_logprobs(segments, vocabulary, scored)
        heard = Recognition(
            tuple(segments),
            language=language.reported,
            language_probability=language.probability,
            confidence=math.exp(best.average()),
            truncated=best.tokens[-1:] != (vocabulary.end,),
            token_cap=cap,
            prompt_tokens=len(prompt),
            warnings=warnings,
        )
        return heard, chances

    @property
    def is_dead(self) -> bool:
        return self.engine.is_dead

    def close(self) -> None:
        self.engine.close()

    async def detect(self, samples: Samples, priority: int) -> Chances:
        start = self._checkpoint.start(None, TranscribeOptions())
        allowed = [*self.vocabulary.languages.values()]
        output = await self._complete(
            samples,
            start,
            priority,
            max_tokens=1,
            allowed_token_ids=allowed,
            logprobs=MOST_LOGPROBS,
        )
        return self._chances(output.logprobs[0])

    def _chances(self, likeliest: Mapping[int, Any]) -> dict[str, float]:
        tokens = self.vocabulary.languages.items()
        odds = {code: math.exp(likeliest[t].logprob) for code, t in tokens if t in likeliest}
        return {code: each / (sum(odds.values()) or 1) for code, each in odds.items()}

    async def _beam_search(
        self, samples: Samples, prompt: list[int], cap: int, width: int, priority: int
    ) -> list[Hypothesis]:
        async def step(tokens: tuple[int, ...]) -> Any:
            longer = [*prompt, *tokens]
            return await self._complete(samples, longer, priority, max_tokens=1, logprobs=width)

        banned = set(self._checkpoint.suppressed)
        return await beam_search(step, cap, width, [self.vocabulary.end], banned)

    async def _complete(
        self, samples: Samples, prompt: list[int], priority: int, **sampling: Any
    ) -> Any:
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        params = SamplingParams(
            **{"temperature": 0.0, "logprobs": 0, **sampling},
            logit_bias=dict.fromkeys(self._checkpoint.suppressed, BANNED),
            detokenize=False,
            output_kind=RequestOutputKind.FINAL_ONLY,
        )
        audio = {"prompt": "", "multi_modal_data": {"audio": (samples, RECOGNITION_RATE)}}
        request = {"encoder_prompt": audio, "decoder_prompt": {"prompt_token_ids": prompt}}
        lora = await self._loras.request(self.engine, self._adapter)
        outputs = self.engine.generate(request, params, priority, lora, self._labels[self._adapter])
        async with aclosing(outputs):
            return [output async for output in outputs][-1]
