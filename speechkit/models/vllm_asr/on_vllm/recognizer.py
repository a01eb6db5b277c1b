"""Any of vLLM's transcribing models but Whisper, as a recognizer."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from speechkit.audio.resample import resample
from speechkit.core.errors import LimitError, SetupError, describe
from speechkit.core.options import SAMPLING_FIELDS, TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import LanguageDetector
from speechkit.core.speech import Samples
from speechkit.core.tasks import gather_or_cancel
from speechkit.core.transcript import RECOGNITION_RATE, LanguageProbs, Recognition
from speechkit.models.checkpoints.source import Model
from speechkit.models.vllm.engine import MOST_LOGPROBS, EmbeddedEngine, EngineOwner
from speechkit.models.vllm.logprobs import beam_search, language_shares
from speechkit.models.vllm_asr.architectures import family_name
from speechkit.models.vllm_asr.header import HEADER_TOKENS, likeliest
from speechkit.models.vllm_asr.on_vllm.arguments import audio_adapter, engine_arguments
from speechkit.models.vllm_asr.on_vllm.asr_model import AsrModel
from speechkit.models.vllm_asr.on_vllm.prompts import PromptFields
from speechkit.text.keywords import check_keywords

TEXT_TOKENS_PER_SECOND = 20
"""The room that a window leaves in the context for its text, and for a caller's prompt."""
MOST_TOKENS_PER_SECOND = 60
"""This cap ends a loop early, yet fits fast speech at three tokens a letter."""
SHORTEST_SECONDS = 0.5
"""Some encoders make no token of a shorter sound, and fail."""
MORE_CONTEXT = "raise max_model_len in SPEECHKIT_ASR_VLLM_ARGS"


@dataclass
class _UncachedWindow:
    """A window for an engine that keeps no encoding from one request to the next."""

    model: "VllmRecognizer"
    samples: Samples
    priority: int
    reuses_encoding: bool = False
    _probs: LanguageProbs | None = None

    async def detect(self) -> LanguageProbs:
        if self._probs is None:
            self._probs = await self.model.detect(self.samples, self.priority)
        return self._probs

    async def detect_parts(self, spans: Sequence[tuple[int, int]]) -> list[LanguageProbs]:
        parts = (self.samples[first:end] for first, end in spans)
        return await gather_or_cancel(self.model.detect(part, self.priority) for part in parts)

    async def recognize(self, options: TranscribeOptions) -> Recognition:
        """A keyword stands only where the text without keywords has something like it."""
        decode = partial(self.model.decode, self.samples, priority=self.priority)
        result, keywords = await decode(options), options.keywords
        if not check_keywords(keywords, "", result.text)[1]:
            return result
        plain = await decode(replace(options, keywords=()))
        said, unsaid = check_keywords(keywords, plain.text, result.text)
        if unsaid and said:
            fewer = tuple(keyword for keyword in keywords if keyword in said)
            result = await decode(replace(options, keywords=fewer))
            unsaid = check_keywords(keywords, plain.text, result.text)[1]
        return plain if unsaid else result


class VllmRecognizer(EngineOwner, LanguageDetector):
    def __init__(
        self,
        model: Model,
        card_languages: Sequence[str],
        gpu_share: float | None,
        extra: Mapping[str, Any],
    ) -> None:
        self.parallel_windows = 8 if gpu_share is None else 32
        self.free_windows = 1 if gpu_share is None else self.parallel_windows // 2
        arguments = engine_arguments(model, gpu_share, 2 * self.parallel_windows, extra)
        lora = audio_adapter(arguments)
        self.engine = EmbeddedEngine(arguments, {})
        self._complete = partial(self.engine.complete, lora=lora)
        try:
            self._describe(card_languages)
        except Exception as error:
            self.close()
            raise SetupError(f"{model.name} cannot transcribe: {describe(error)}") from error

    def _describe(self, card_languages: Sequence[str]) -> None:
        from vllm.model_executor.model_loader import get_model_cls

        config, tokenizer = self.engine.llm.model_config, self.engine.llm.renderer.tokenizer
        self.model = AsrModel(get_model_cls(config), config, tokenizer)
        self._context = int(config.max_model_len)
        self._defaults = config.get_diff_sampling_param()
        ends = config.try_get_generation_config().get("eos_token_id")
        self._ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self._has_detection_prompt: bool = (
            self.model.model_class.supports_explicit_language_detection
        )
        prompts = self.model.prompts
        self.detects_languages = self._has_detection_prompt or prompts.names_language

        def prompt_tokens(seconds: int) -> int:
            silence = np.zeros(seconds * prompts.rate, np.float32)
            prompt = prompts.build(silence, PromptFields(prompts.default_language))
            return len(_tokens(self.engine.render_now(prompt)))

        window = fit_window(prompts.config.max_audio_clip_s, self._context, prompt_tokens)
        name = f"{family_name(config.architecture)} on vLLM"
        self.abilities = self.model.abilities(name, window, card_languages)

    def encode(self, samples: Samples, priority: Priority) -> _UncachedWindow:
        return _UncachedWindow(self, samples, priority.value)

    async def decode(
        self, samples: Samples, options: TranscribeOptions, priority: int
    ) -> Recognition:
        prompts, seconds = self.model.prompts, len(samples) / RECOGNITION_RATE
        language = options.language
        if language is None and self._has_detection_prompt:
            language = likeliest(await self.detect(samples, priority))
        fields, warnings = prompts.fields(options, language)
        prompt = await self._render(samples, partial(prompts.build, fields=fields))
        cap = self._token_cap(len(_tokens(prompt)), seconds, options)
        sampling = {
            name: self._defaults[name] for name in SAMPLING_FIELDS if name in self._defaults
        }
        sampling |= {"max_tokens": cap, "temperature": options.temperature, **options.sampling}
        length_penalty = sampling.pop("length_penalty", 1)
        if options.beam_size > 1:
            completion = await self._search(
                prompt, cap, options.beam_size, length_penalty, priority
            )
        else:
            completion = await self._complete(prompt, priority, **sampling)
        result = self.model.read(completion, seconds, options)
        return replace(
            result,
            language=language or result.language,
            token_cap=cap,
            prompt_tokens=len(_tokens(prompt)),
            warnings=(*warnings, *result.warnings),
        )

    def _token_cap(self, prompt_tokens: int, seconds: float, options: TranscribeOptions) -> int:
        if (room := self._context - prompt_tokens) < 1:
            raise LimitError(
                f"The prompt, the keywords and the audio come to {prompt_tokens} tokens, and the "
                f"context holds {self._context}. Shorten them, or {MORE_CONTEXT}.",
                param="prompt" if options.prompt else "keywords",
            )
        by_length = round(MOST_TOKENS_PER_SECOND * (1 + seconds))
        return min(room, by_length, options.max_tokens or self._defaults.get("max_tokens") or room)

    async def detect(self, samples: Samples, priority: int) -> LanguageProbs:
        prompts, model_class = self.model.prompts, self.model.model_class
        if not self._has_detection_prompt:
            prompt = await self._render(samples, partial(prompts.build, fields=PromptFields(None)))
            header = await self._complete(
                prompt, priority, max_tokens=HEADER_TOKENS, logprobs=MOST_LOGPROBS
            )
            return self.model.language_probs(header)
        tokenizer, build = self.model.tokens.tokenizer, model_class.get_language_detection_prompt
        prompt = await self._render(samples, lambda audio: build(audio, prompts.config))
        allowed = model_class.get_language_token_ids(tokenizer)
        step = await self._complete(
            prompt, priority, max_tokens=1, allowed_token_ids=allowed, logprobs=MOST_LOGPROBS
        )
        return language_shares(
            (model_class.parse_language_detection_output([token], tokenizer), choice.logprob)
            for token, choice in step.logprobs[0].items()
            if token in (allowed or step.token_ids)
        )

    async def _render(self, samples: Samples, build: Callable[[Samples], Any]) -> Any:
        audio = resample(samples, RECOGNITION_RATE, rate := self.model.prompts.rate)
        audio = np.pad(audio, (0, max(0, round(SHORTEST_SECONDS * rate) - len(audio))))
        return await self.engine.render(build(audio))

    async def _search(
        self, prompt: Any, cap: int, width: int, length_penalty: float, priority: int
    ) -> Any:
        from vllm.logprobs import Logprob
        from vllm.outputs import CompletionOutput

        async def complete(written: Sequence[int], **sampling: Any) -> Any:
            return await self._complete(_continued(prompt, written), priority, **sampling)

        best = await beam_search(complete, cap, width, length_penalty, self._ends)
        words = [token for token in best.tokens if token not in self._ends]
        text = self.model.tokens.tokenizer.decode(words, skip_special_tokens=True)
        steps = [{t: Logprob(p)} for t, p in zip(best.tokens, best.logprobs, strict=True)]
        ending = "stop" if best.tokens[-1] in self._ends else "length"
        return CompletionOutput(0, text, best.tokens, best.logprob, steps, finish_reason=ending)


def fit_window(own: float | None, context: int, prompt_tokens: Callable[[int], int]) -> float:
    """The model's own window, or a shorter one that its context holds along with the text.

    The tokens are counted, since many classes give no estimate, and some give a wrong one.
    """
    seconds = int(min(own or math.inf, context / TEXT_TOKENS_PER_SECOND))
    while seconds:
        if (needed := prompt_tokens(seconds) + TEXT_TOKENS_PER_SECOND * seconds) <= context:
            return float(seconds)
        seconds = seconds * context // needed
    raise SetupError(f"a context of {context} tokens holds no second of speech; {MORE_CONTEXT}.")


def _tokens(rendered: Any) -> list[int]:
    return list(rendered.get("decoder_prompt", rendered)["prompt_token_ids"])


def _continued(rendered: Any, tokens: Sequence[int]) -> Any:
    if "decoder_prompt" in rendered:
        return {**rendered, "decoder_prompt": _continued(rendered["decoder_prompt"], tokens)}
    return {**rendered, "prompt_token_ids": [*_tokens(rendered), *tokens]}
