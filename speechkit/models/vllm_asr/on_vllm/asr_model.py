"""One of vLLM's classes of recognizer, in our terms. It needs no engine."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from speechkit.core.options import SAMPLING_FIELDS, TranscribeOptions
from speechkit.core.transcript import Abilities, LanguageProbs, Recognition, Segment, TokenLogprob
from speechkit.models.vllm_asr.header import header_probs, likeliest
from speechkit.models.vllm_asr.on_vllm.prompts import Prompts
from speechkit.models.vllm_asr.output import TokenOutput, read_turns
from speechkit.models.vllm_asr.tokens import Tokens


class AsrModel:
    def __init__(self, model_class: Any, model_config: Any, tokenizer: Any) -> None:
        self.model_class = model_class
        self.tokens = Tokens(tokenizer)
        self.prompts = Prompts(model_class, model_config, self.tokens)
        self._diarizes = getattr(model_class, "supports_diarized_transcription", False)

    def abilities(self, name: str, window_seconds: float, card: Sequence[str]) -> Abilities:
        """Many classes list Whisper's languages, so the checkpoint's word on them counts more."""
        stated = tuple(self.prompts.own_names or card)
        others = self.model_class.get_other_languages()
        languages = (*self.model_class.supported_languages, *(c for c in stated if c in others))
        prompts = self.prompts
        keywords = ["keywords"] if prompts.reads_hotwords or prompts.reads_context else []
        return Abilities(
            name,
            languages,
            trusted_languages=stated,
            word_times=False,
            translation=prompts.translates,
            decoding_options=True,
            to_languages=languages if prompts.translates else (),
            supported_languages=stated or None,
            hints=(*keywords, "logprobs", *SAMPLING_FIELDS),
            window_seconds=window_seconds,
            diarization=self._diarizes,
        )

    def read(self, completion: Any, seconds: float, options: TranscribeOptions) -> Recognition:
        """Parses a completion. The result's language is the one that the model named, if any."""
        ids, logprobs = list(completion.token_ids), self._written(completion)
        text = self.model_class.post_process_output(completion.text)
        turns, warnings = [Segment(text, 0.0, seconds)], []
        if self._diarizes:  # It writes its marks unasked too.
            turns = read_turns(text, self.model_class.parse_diarized_transcript, seconds)
            if not options.diarize:
                turns = [replace(turn, speaker=None) for turn in turns]
            elif any(turn.speaker is None for turn in turns):
                warnings.append("The model did not say who spoke some of the words.")
        average = sum(each.logprob for each in logprobs) / max(1, len(ids))
        window = Segment("", 0.0, seconds, temperature=options.temperature, avg_logprob=average)
        segments = TokenOutput(ids, logprobs).segments(text, turns, window)
        probs = self.language_probs(completion) if text.strip() != completion.text.strip() else {}
        return Recognition(
            tuple(s if options.logprobs else replace(s, logprobs=()) for s in segments),
            language=likeliest(probs),
            confidence=math.exp(average),
            truncated=completion.finish_reason == "length",
            warnings=tuple(warnings),
        )

    def language_probs(self, completion: Any) -> LanguageProbs:
        """Returns the languages' probabilities, from the header that begins this completion."""
        choices = [[self._scored(token, step) for token in step] for step in completion.logprobs]
        names = {**self.model_class.supported_languages, **self.prompts.own_names}
        return header_probs(self._written(completion), choices, names)

    def _written(self, completion: Any) -> list[TokenLogprob]:
        steps = zip(completion.token_ids, completion.logprobs, strict=True)
        return [self._scored(token, step) for token, step in steps]

    def _scored(self, token: int, step: Any) -> TokenLogprob:
        return TokenLogprob(self.tokens.bytes_of(token), step[token].logprob)
