"""What a Whisper checkpoint knows, and how it is prompted."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speechkit.core.options import TranscribeOptions
from speechkit.core.transcript import RECOGNITION_RATE, Abilities
from speechkit.models.whisper.vocabulary import Vocabulary
from speechkit.text.languages import language_code

CONTEXT_TOKENS = 448
MAX_NEW_TOKENS = CONTEXT_TOKENS // 2
MAX_PROMPT_TOKENS = MAX_NEW_TOKENS - 6
TOKENS_PER_SECOND = 30
"""More than any speech needs, even at a token a byte. It ends a loop in a short window early."""
TIMED_ABOVE_SECONDS = 15
"""A shorter window is one segment. Timestamp tokens cost time there, and some accuracy."""
ENGLISH_ONLY_VOCABULARY = 51_864
MOST_CARD_LANGUAGES = 30
"""A card that lists more is the stock card, copied."""

# Our judgement, by the model's width. Stock Whisper lists Yoruba and Hausa, and is poor at both.
WELL_SERVED = (
    (1024, "en es pt it de fr nl pl ru uk ca ja ko zh id ms tr sv no fi da cs sk el ro bg hr vi"),
    (768, "en es pt it de fr ru"),
    (512, "en es"),
    (0, "en"),
)


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    tokenizer_folder: Path
    config: dict[str, Any]
    generation: dict[str, Any]
    card_languages: tuple[str, ...]
    vocabulary: Vocabulary

    @property
    def is_multilingual(self) -> bool:
        return bool(self.config["vocab_size"] != ENGLISH_ONLY_VOCABULARY)

    @property
    def tuned_languages(self) -> tuple[str, ...]:
        """The languages that a fine-tuned model's card names."""
        return self.card_languages if len(self.card_languages) <= MOST_CARD_LANGUAGES else ()

    @property
    def suppressed(self) -> list[int]:
        """Symbols that are not speech, such as brackets and music notes."""
        return self.generation.get("suppress_tokens") or self.config.get("suppress_tokens") or []

    def abilities(self, name: str, word_times: bool) -> Abilities:
        languages = (*self.vocabulary.languages, *self.tuned_languages)
        served = next(codes for width, codes in WELL_SERVED if self.config["d_model"] >= width)
        is_turbo = (self.config["encoder_layers"], self.config["decoder_layers"]) == (32, 4)
        return Abilities(
            name=name,
            languages=tuple(dict.fromkeys(languages)) if self.is_multilingual else ("en",),
            trusted_languages=self.tuned_languages or tuple(served.split()),
            word_times=word_times,
            # Turbo was not trained to translate, and answers in the spoken language.
            translation=self.is_multilingual and not is_turbo,
            decoding_options=True,
        )

    def language(self, asked: str | None) -> str | None:
        """The language to report, unless it has to be detected."""
        if not self.is_multilingual:
            return "en"
        if asked is None and len(self.tuned_languages) == 1:
            return self.tuned_languages[0]
        return asked or self._configured_language()

    def language_token(self, language: str | None) -> str | None:
        """The code to prompt with, unless it has to be detected.

        A model that is tuned for a language without a token, such as Igbo, borrows another's.
        """
        if language in self.vocabulary.languages or not self.is_multilingual:
            return language
        return self._configured_language()

    def start(self, token: str | None, options: TranscribeOptions) -> list[int]:
        """The ids that open a transcript."""
        ids = self.vocabulary.ids
        if token is None or not self.is_multilingual:
            return [ids["<|startoftranscript|>"]]
        task = "<|translate|>" if options.translate else "<|transcribe|>"
        return [ids["<|startoftranscript|>"], self.vocabulary.languages[token], ids[task]]

    def context(self, options: TranscribeOptions) -> tuple[list[int], tuple[str, ...]]:
        """The caller's prompt as earlier speech, and a warning if it had to be cut."""
        if not (text := (options.prompt or "").strip()):
            return [], ()
        tokens = self.vocabulary.encode(" " + text)
        cut = f"Only the last {MAX_PROMPT_TOKENS} of the prompt's {len(tokens)} tokens fit."
        ids = [self.vocabulary.ids["<|startofprev|>"], *tokens[-MAX_PROMPT_TOKENS:]]
        return ids, (cut,) if len(tokens) > MAX_PROMPT_TOKENS else ()

    def _configured_language(self) -> str | None:
        if name := self.generation.get("language"):
            code = language_code(str(name).strip("<|>"))
            return next((c for c in self.vocabulary.languages if language_code(c) == code), None)
        forced = self.generation.get("forced_decoder_ids") or ()
        ids = {token for _, token in forced}
        return next((c for c, token in self.vocabulary.languages.items() if token in ids), None)


def token_cap(samples: int, options: TranscribeOptions) -> int:
    by_length = round(TOKENS_PER_SECOND * (1 + samples / RECOGNITION_RATE))
    return min(MAX_NEW_TOKENS, by_length, options.max_tokens or MAX_NEW_TOKENS)


def is_timed(samples: int) -> bool:
    return samples > TIMED_ABOVE_SECONDS * RECOGNITION_RATE
