"""Whisper on vLLM."""

import copy
import math
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, Self

from speechkit.core.options import TranscribeOptions
from speechkit.core.speech import Samples
from speechkit.core.tasks import gather_or_cancel
from speechkit.core.transcript import RECOGNITION_RATE, Recognition, Segment
from speechkit.models.adapter import Adapter
from speechkit.models.vllm.engine import EmbeddedEngine, device_arguments, prepare_environment
from speechkit.models.vllm.lora import LoraRequests
from speechkit.models.whisper.checkpoint import CONTEXT_TOKENS, Checkpoint, is_timed, token_cap
from speechkit.models.whisper.segments import read_segments

BANNED = -100.0


@dataclass(frozen=True)
class _Hypothesis:
    tokens: tuple[int, ...]
    logprob: float

    @property
    def average(self) -> float:
        return self.logprob / max(1, len(self.tokens))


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
            name: each.abilities("Whisper on vLLM", word_times=False)
            for name, each in self._checkpoints.items()
        }
        self._adapter: str | None = None
        self.abilities = self._abilities[None]
        self.parallel_windows = 8 if gpu_share is None else 32
        self._checkpoint = checkpoint
        self._vocabulary = checkpoint.vocabulary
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

    async def recognize(
        self, samples: Samples, options: TranscribeOptions, priority: int
    ) -> Recognition:
        checkpoint, vocabulary = self._checkpoint, self._vocabulary
        language = checkpoint.language(options.language)
        if language.token is None:
            language = language.or_detected(*await self._detect(samples, priority))
        context, warnings = checkpoint.context(options)
        # vLLM has no timestamp rules, but after a first timestamp Whisper keeps writing them.
        opening = vocabulary.timestamps[0] if is_timed(len(samples)) else vocabulary.no_timestamps
        prompt = [*context, *checkpoint.start(language.token, options), opening]
        cap = token_cap(len(samples), options)
        if options.beam_size > 1:
            best = await self._beam_search(samples, prompt, cap, options.beam_size, priority)
        else:
            output = await self._complete(
                samples, prompt, priority, max_tokens=cap, temperature=options.temperature
            )
            best = _Hypothesis(tuple(output.token_ids), output.cumulative_logprob)
        seconds = len(samples) / RECOGNITION_RATE
        window = Segment(
            "", 0.0, seconds, temperature=options.temperature, avg_logprob=best.average
        )
        return Recognition(
            tuple(read_segments(best.tokens, vocabulary, window)),
            language=language.reported,
            language_probability=language.probability,
            confidence=math.exp(best.average),
            truncated=best.tokens[-1:] != (vocabulary.end,),
            token_cap=cap,
            prompt_tokens=len(prompt),
            warnings=warnings,
        )

    @property
    def is_dead(self) -> bool:
        return self.engine.is_dead

    def close(self) -> None:
        self.engine.close()

    async def _detect(self, samples: Samples, priority: int) -> tuple[str, float]:
        codes = {token: code for code, token in self._vocabulary.languages.items()}
        start = self._checkpoint.start(None, TranscribeOptions())
        output = await self._complete(
            samples, start, priority, max_tokens=1, allowed_token_ids=list(codes)
        )
        return codes[output.token_ids[0]], math.exp(output.cumulative_logprob)

    async def _beam_search(
        self, samples: Samples, prompt: list[int], cap: int, width: int, priority: int
    ) -> _Hypothesis:
        """The engine has no beam search, so each step is a request for each beam: slow."""
        beams = [_Hypothesis((), 0.0)]
        finished: list[_Hypothesis] = []
        banned = set(self._checkpoint.suppressed)
        for _ in range(cap):
            outputs = await gather_or_cancel(
                self._complete(
                    samples, [*prompt, *b.tokens], priority, max_tokens=1, logprobs=width
                )
                for b in beams
            )
            longer = [
                _Hypothesis((*beam.tokens, token), beam.logprob + choice.logprob)
                for beam, output in zip(beams, outputs, strict=True)
                for token, choice in output.logprobs[0].items()
                if token not in banned
            ]
            best = sorted(longer, key=lambda beam: -beam.logprob)[: width - len(finished)]
            finished += [beam for beam in best if beam.tokens[-1] == self._vocabulary.end]
            beams = [beam for beam in best if beam.tokens[-1] != self._vocabulary.end]
            if not beams:
                break
        return max(finished or beams, key=lambda beam: beam.average)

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
