"""A model's prompts, on either version of vLLM's interface, and what they can carry."""

import inspect
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from speechkit.core.options import TranscribeOptions
from speechkit.core.speech import Samples
from speechkit.models.vllm_asr.header import HEADER
from speechkit.models.vllm_asr.tokens import Tokens
from speechkit.text.languages import language_code

PROBE_TEXT = "Ada Lovelace"


@dataclass(frozen=True)
class PromptFields:
    """The inputs of a model's prompt, under vLLM's names."""

    language: str | None
    task_type: str = "transcribe"
    to_language: str | None = None
    request_prompt: str = ""
    hotwords: str | None = None


class Prompts:
    """A class does not declare which fields it reads, so each is tried to see what it changes."""

    def __init__(self, model_class: Any, model_config: Any, tokens: Tokens) -> None:
        self._class, self._model_config, self._tokens = model_class, model_config, tokens
        self.config = model_class.get_speech_to_text_config(model_config, "transcribe")
        self._configs = {"transcribe": self.config}
        self.rate = int(self.config.sample_rate)
        self.default_language: str | None = model_class.validate_language(None)
        """What a model that must be told a language is told."""
        first, last = (list(model_class.supported_languages or ["en"])[i] for i in (0, -1))
        plain = PromptFields(first)
        text = self._text(plain)

        def changes(**fields: Any) -> bool:
            return self._try(replace(plain, **fields)) not in (None, text)

        self.reads_hotwords = changes(hotwords=PROBE_TEXT)
        # Some put it in place of their instruction, or of their control tokens.
        prompted = self._try(replace(plain, request_prompt=PROBE_TEXT)) or text
        self.reads_context = prompted != text and _is_within(text, prompted)
        self.reads_language = changes(language=last)
        # Qwen3-ASR on vLLM 0.19 can be told its language only as the one to write.
        self._language_is_target = not self.reads_language and changes(to_language=last)
        into = [replace(plain, task_type="translate", to_language=code) for code in (first, last)]
        self.translates = self._try(into[0]) != self._try(into[1])
        untold, told = self._try(PromptFields(None)), self._text(self._in_language(first))
        self.names_language = bool(untold and HEADER.match(told.removeprefix(untold)))
        """Whether it writes a header, if the prompt does not end in one."""
        named = getattr(model_config.hf_config, "support_languages", None) or ()
        self.own_names = {code: name for name in named if (code := language_code(name))}
        """The checkpoint's own name for each language that it lists."""

    def fields(
        self, options: TranscribeOptions, language: str | None
    ) -> tuple[PromptFields, list[str]]:
        """Returns the prompt's fields, and warnings of what could not be passed on."""
        warnings, context = [], []
        keywords = self._tokens.as_text(", ".join(options.keywords)) or None
        if options.prompt and self.reads_context:
            context.append(self._tokens.as_text(options.prompt))
        elif options.prompt:
            warnings.append("This model takes no prompt, so the prompt was not used.")
        if keywords and self.reads_context and not self.reads_hotwords:
            context.append(keywords)
        if language and not (self.reads_language or self._language_is_target):
            warnings.append("This model cannot be told the language, and writes what it hears.")
        elif language is None and self.default_language and self.reads_language:
            name = self._class.supported_languages[self.default_language]
            warnings.append(
                f"This model does not detect the language, and took it for {name}. Give 'language'."
            )
        fields = replace(
            self._in_language(self._named(language or self.default_language)),
            request_prompt="\n".join(context),
            hotwords=keywords if self.reads_hotwords else None,
        )
        if options.translate:
            target = self._named(options.to_language or "en")
            fields = replace(fields, task_type="translate", to_language=target)
        return fields, warnings

    def build(self, audio: Samples, fields: PromptFields) -> Any:
        """The audio is at `rate`."""
        if (task := fields.task_type) not in self._configs:
            self._configs[task] = self._class.get_speech_to_text_config(self._model_config, task)
        given = {"audio": audio, "stt_config": self._configs[task], **asdict(fields)}
        given["model_config"] = self._model_config
        build = self._class.get_generation_prompt
        if "request_prompt" in inspect.signature(build).parameters:  # vLLM 0.19
            del given["hotwords"]
            return build(**given)
        from vllm.config.speech_to_text import SpeechToTextParams

        return build(SpeechToTextParams(**given))

    def _in_language(self, language: str | None) -> PromptFields:
        return PromptFields(language, to_language=language if self._language_is_target else None)

    def _named(self, code: str | None) -> str | None:
        """vLLM's header would say Tagalog and yue, where training said Filipino and Cantonese."""
        return self.own_names.get(code, code) if code and self.names_language else code

    def _text(self, fields: PromptFields) -> str:
        prompt = self.build(np.zeros(self.rate, np.float32), fields)
        prompt = prompt.get("decoder_prompt", prompt)
        if isinstance(prompt, str):
            return prompt
        return prompt.get("prompt") or self._tokens.spell(prompt["prompt_token_ids"])

    def _try(self, fields: PromptFields) -> str | None:
        try:
            return self._text(fields)
        except (ValueError, NotImplementedError):  # It refuses such a request.
            return None


def _is_within(short: str, long: str) -> bool:
    """Whether `long` is `short` with something put in."""
    rest = iter(long)
    return all(letter in rest for letter in short)
