"""What a Whisper checkpoint knows, and how it is prompted."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from speechkit.audio.levels import standardized
from speechkit.core.errors import SetupError
from speechkit.core.options import TranscribeOptions
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE, Abilities, LanguageProbs
from speechkit.models.checkpoints.files import card_languages, find_folder, read_config
from speechkit.models.lora.adapter import Adapter
from speechkit.models.whisper.profile import WhisperProfile, find_profile, listed_tokens
from speechkit.models.whisper.vocabulary import STOCK_LANGUAGES, Vocabulary
from speechkit.text.languages import language_code

CONTEXT_TOKENS = 448
MAX_NEW_TOKENS = CONTEXT_TOKENS // 2
MAX_PROMPT_TOKENS = MAX_NEW_TOKENS - 6
TOKENS_PER_SECOND = 30
"""This cap ends a loop in a short window early, yet fits any speech at a token a byte."""
TIMED_ABOVE_SECONDS = 15
"""A shorter window is one segment. Timestamp tokens cost time there, and some accuracy."""
ENGLISH_ONLY_VOCABULARY = 51_864
STOCK_TOKENIZERS = {
    ENGLISH_ONLY_VOCABULARY: "openai/whisper-base.en",
    51_865: "openai/whisper-base",
    51_866: "openai/whisper-large-v3",
}
TOKENIZER_FILES = ("*.json", "merges.txt")
MOST_CARD_LANGUAGES = 30
"""A card that lists more of stock Whisper's languages is the stock card, copied."""

# Our judgement, by the model's width. Stock Whisper lists Yoruba and Hausa, and is poor at both.
TRUSTED = (
    (1024, "en es pt it de fr nl pl ru uk ca ja ko zh id ms tr sv no fi da cs sk el ro bg hr vi"),
    (768, "en es pt it de fr ru"),
    (512, "en es"),
    (0, "en"),
)
USABLE = (
    (1024, "af az be bs cy et fa gl he hi hu hy is kk kn lt lv mi mk mr ne sl sr sw ta ur yue"),
    (768, "bg cs da el fi hr ms no ro sk th tl"),
    (512, "ar ca id ja ko nl pl sv tr uk vi zh"),
    (0, "en es pt it de fr ru"),
)
"""Each width adds to the narrower ones. In the rest it gets about half the words wrong, or more."""
MOST_LOCAL_LAYERS = 6
"""A deeper encoder spreads a window's main language over all of its states."""
HINTS = ("keywords", "logprobs")


class LanguageChoice(NamedTuple):
    reported: str | None
    token: str | None
    """The code to prompt with, or None if it has to be detected."""
    probability: float | None = None

    def or_detected(self, probs: LanguageProbs) -> "LanguageChoice":
        code = max(probs, key=probs.__getitem__)
        if self.reported is None:
            return LanguageChoice(code, code, probs[code])
        return LanguageChoice(self.reported, self.token or code)


class Checkpoint:
    def __init__(self, model: str, folder: Path, profile: WhisperProfile | None = None) -> None:
        """`folder` holds the files of the `model` that the user named. A `profile` given wins."""
        self.folder = self.tokenizer_folder = folder
        self.config = read_config(folder)
        self.adapter: Adapter | None = None
        self.generation = generation_config(folder, None)
        size: int = self.config["vocab_size"]
        if not any((folder / name).is_file() for name in ("tokenizer.json", "merges.txt")):
            # Trainers often save none. The size says which it was, unless tokens were added.
            if size not in STOCK_TOKENIZERS:
                raise SetupError(f"{model} has its own vocabulary, but no tokenizer files.")
            self.tokenizer_folder = find_folder(STOCK_TOKENIZERS[size], TOKENIZER_FILES)
        self._stock_vocabulary = Vocabulary(self.tokenizer_folder, size)
        self.is_multilingual = size != ENGLISH_ONLY_VOCABULARY
        self.tuned_languages = _unless_stock(card_languages(folder))
        """The languages that a fine-tuned model's card names."""
        self._adopt(profile or find_profile(model, folder) or WhisperProfile())

    def _adopt(self, profile: WhisperProfile) -> None:
        stock, self.profile = self._stock_vocabulary, profile
        listed, own = listed_tokens(self.generation, stock), profile.token_ids(stock)
        declared = own | {c: t for c, t in listed.items() if c not in own and t not in own.values()}
        self.vocabulary = stock.with_languages(declared)
        # A model that was tuned further keeps its base's tokens, but is good at what its card says.
        is_narrowed = profile.is_inherited and self.tuned_languages
        self.declared_languages = tuple(listed if is_narrowed else declared)
        """The languages for which it says that it was trained with a token."""

    def with_adapter(self, adapter: Adapter) -> Self:
        """Returns the checkpoint as a merge would be, if it were saved with the adapter's card."""
        merged = copy.copy(self)
        merged.adapter = adapter
        merged.generation = generation_config(self.folder, adapter)
        merged.tuned_languages = _unless_stock(adapter.languages)
        inherited = replace(self.profile, is_inherited=True)
        merged._adopt(find_profile(adapter.source, adapter.folder) or inherited)
        return merged

    @property
    def own_languages(self) -> tuple[str, ...]:
        """The languages that a fine-tune was made for, by its card, its profile or its tokens."""
        added = (language_code(code) or code for code in self._stock_vocabulary.added_languages)
        return tuple(dict.fromkeys((*self.tuned_languages, *self.declared_languages, *added)))

    def prepared(self, samples: Samples) -> Samples:
        """A window as the model heard its audio in training."""
        return standardized(samples) if self.profile.normalize_audio and len(samples) else samples

    @property
    def suppressed(self) -> list[int]:
        """Symbols that are not speech, such as brackets and music notes."""
        return self.generation.get("suppress_tokens") or self.config.get("suppress_tokens") or []

    @property
    def has_local_states(self) -> bool:
        """Whether each of the encoder's states tells the language of its own moment."""
        return bool(self.config["encoder_layers"] <= MOST_LOCAL_LAYERS)

    def abilities(self, name: str, word_times: bool, sampling: tuple[str, ...] = ()) -> Abilities:
        languages = (*self.vocabulary.languages, *self.vocabulary.borrowed, *self.tuned_languages)
        taken_over = self._stock_vocabulary.languages.keys() - {*languages}
        trusted = next(codes for width, codes in TRUSTED if self.config["d_model"] >= width)
        usable = " ".join(codes for width, codes in USABLE if self.config["d_model"] >= width)
        tuned = (
            *self.own_languages,
            *self._stock_vocabulary.added_languages,
            self.language(None).token,
        )

        def kept(*codes: str | None) -> tuple[str, ...]:
            return tuple(dict.fromkeys(code for code in codes if code and code not in taken_over))

        is_turbo = (self.config["encoder_layers"], self.config["decoder_layers"]) == (32, 4)
        return Abilities(
            name=name,
            languages=tuple(dict.fromkeys(languages)) if self.is_multilingual else ("en",),
            trusted_languages=kept(
                *(self.tuned_languages or trusted.split()), *self.declared_languages
            ),
            word_times=word_times,
            # Turbo was not trained to translate, and answers in the spoken language.
            translation=self.is_multilingual and self.profile.translates and not is_turbo,
            decoding_options=True,
            supported_languages=kept(*usable.split(), *tuned),
            hints=(*HINTS, *sampling),
        )

    @property
    def detects_languages(self) -> bool:
        return self.language(None).reported is None

    def language(self, asked: str | None) -> LanguageChoice:
        if not self.is_multilingual:
            return LanguageChoice("en", "en")
        has_several = len({*self.tuned_languages, *self.declared_languages}) > 1
        if asked is None and self.tuned_languages and not has_several:
            asked = self.tuned_languages[0]
        if asked is None and self.declared_languages and has_several:
            return LanguageChoice(None, None)  # A trainer may have left one of them in the config.
        if (token := self.vocabulary.borrowed.get(asked or "", asked)) in self.vocabulary.languages:
            return LanguageChoice(asked, token)
        # A model that is tuned for a language without a token, such as Igbo, borrows another's.
        configured = self._configured_language()
        return LanguageChoice(asked or configured, configured)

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
            # It may name a token by the language that the token had before it was taken over.
            known = self._stock_vocabulary.languages | self.vocabulary.languages
            ids = {token for each, token in known.items() if language_code(each) == code}
        else:
            ids = {token for _, token in self.generation.get("forced_decoder_ids") or ()}
        return next((c for c, token in self.vocabulary.languages.items() if token in ids), None)


def generation_config(folder: Path, adapter: Adapter | None) -> dict[str, Any]:
    own = read_config(adapter.folder, "generation_config.json") if adapter else {}
    return own or read_config(folder, "generation_config.json")


def _unless_stock(listed: tuple[str, ...]) -> tuple[str, ...]:
    return listed if len({*listed} & {*STOCK_LANGUAGES.split()}) <= MOST_CARD_LANGUAGES else ()


def token_cap(samples: int, options: TranscribeOptions) -> int:
    by_length = round(TOKENS_PER_SECOND * (1 + samples / RECOGNITION_RATE))
    return min(MAX_NEW_TOKENS, by_length, options.max_tokens or MAX_NEW_TOKENS)


def is_timed(samples: int) -> bool:
    return samples > TIMED_ABOVE_SECONDS * RECOGNITION_RATE
