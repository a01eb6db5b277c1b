"""Parakeet and NeMo's other transducer and CTC models.

This calls the model's parts itself. NeMo's `transcribe` builds a data loader on each call, draws
progress bars and leaves the model in training mode.
"""

import itertools
import statistics
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import regex
import torch

from speechkit.audio.resample import resample
from speechkit.core.batcher import Batcher
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import Recognizer
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE, Abilities, Recognition, Segment, Word
from speechkit.models.nemo.restore import load_errors, restore
from speechkit.models.nemo.tags import TAG, tag_language

BATCH_SIZE = 8
SHORTEST_SECONDS = 0.1
SEGMENT_PAUSE_SECONDS = 1.0
"""A pause this long ends a segment, as many models write no punctuation."""

# By name, since their subclasses need prompts or speaker masks. A hybrid runs as a transducer.
CTC_KINDS = ("EncDecCTCModel", "EncDecCTCModelBPE")
TRANSDUCER_KINDS = (
    "EncDecRNNTModel",
    "EncDecRNNTBPEModel",
    "EncDecHybridRNNTCTCModel",
    "EncDecHybridRNNTCTCBPEModel",
)
OTHER_KIND = "Only TDT, RNN-T, CTC and hybrid speech recognizers, such as Parakeet, can transcribe."
TRANSDUCER_DECODING = {
    "strategy": "greedy_batch",
    "tdt_include_token_duration": True,
    # Capturing a graph has not been tried while the codec's thread uses the same card.
    "greedy": {"use_cuda_graph_decoder": False},
    "confidence_cfg": {
        "preserve_frame_confidence": True,
        # Makes NeMo record every step. Otherwise it overwrites a token's duration while other
        # windows of the batch skip blanks.
        "exclude_blank": False,
        "method_cfg": {"name": "max_prob", "alpha": 1.0},
    },
}

UNSPACED_LETTER = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
CLOSING_MARKS = regex.compile(r"\s*\p{Terminal_Punctuation}+")
SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}\p{P}*$")


@dataclass(frozen=True)
class Token:
    id: int
    start: float
    end: float
    probability: float | None


@dataclass
class TokenizedText:
    """A text and the tokens that wrote it."""

    text: str
    start: float
    end: float
    tokens: list[Token] = field(repr=False)


@dataclass
class TaggedTokens:
    """The tokens from one language tag to the next."""

    language: str | None
    probability: float | None
    """The probability of the tag."""
    tokens: list[Token]


class NemoRecognizer(Recognizer):
    parallel_windows = 2 * BATCH_SIZE

    def __init__(self, file: Path, device: str, languages: tuple[str, ...] | None) -> None:
        self.abilities = Abilities("NeMo", languages, languages or (), word_times=True)
        self.free_windows = 1 if device == "cpu" else BATCH_SIZE
        self._only_language = languages[0] if languages and len(languages) == 1 else None
        with load_errors(file):
            self._model = _GreedyDecoder(file, torch.device(device))
        self._windows = Batcher("nemo", self._transcribe, BATCH_SIZE)

    async def recognize(
        self, samples: Samples, options: TranscribeOptions, priority: Priority
    ) -> Recognition:
        language = options.language or self._only_language
        # NeMo normalizes each window, which needs several frames and some variation.
        if len(samples) < SHORTEST_SECONDS * RECOGNITION_RATE or np.ptp(samples) == 0:
            return Recognition((), language)
        runs = await self._windows.submit(samples, priority.value)
        # The model cannot be told a language, so its tag says what it wrote, whatever was asked.
        segments = tuple(
            _segment(sentence, run.language, options.word_times)
            for run, words in runs
            for sentence in split_sentences(words)
        )
        confidence = _confidence([token for run, _ in runs for token in run.tokens])
        if tagged := next((run for run, words in runs if run.language and words), None):
            return Recognition(segments, tagged.language, tagged.probability, confidence)
        return Recognition(segments, language, confidence=confidence)

    def close(self) -> None:
        self._windows.close()

    def _transcribe(
        self, windows: list[Samples]
    ) -> list[list[tuple[TaggedTokens, list[TokenizedText]]]]:
        decode = self._model.decode
        return [
            [(run, spell_words(run.tokens, decode)) for run in split_at_tags(tokens, decode)]
            for tokens in self._model.run(windows)
        ]


class _GreedyDecoder:
    """Greedy decoding of a batch of windows. Not thread-safe."""

    def __init__(self, file: Path, device: torch.device) -> None:
        # Cast on the CPU, so that the card never holds the float32 weights.
        model = restore(file, CTC_KINDS + TRANSDUCER_KINDS, OTHER_KIND)
        native = device.type == "cuda" and torch.cuda.get_device_properties(device).major >= 8
        self._dtype = torch.bfloat16 if native else torch.float32
        for part in model.children():
            if part is not model.preprocessor:
                part.to(self._dtype)
        self._device = device
        self._nemo = model.to(device).eval()  # Which also turns dither off.
        self._rate: int = model.cfg.preprocessor.get("sample_rate", RECOGNITION_RATE)
        self._is_ctc = type(model).__name__ in CTC_KINDS
        if not self._is_ctc:
            model_type = model.cfg.decoding.get("model_type", "rnnt")
            model.change_decoding_strategy(TRANSDUCER_DECODING | {"model_type": model_type})
        self.decode: Callable[[list[int]], str] = model.decoding.decode_ids_to_str
        self._frame_seconds = self._measure_frame(model.cfg.preprocessor.get("window_stride", 0.01))

    @torch.inference_mode()
    def run(self, windows: Sequence[Samples]) -> list[list[Token]]:
        search = self._search_ctc if self._is_ctc else self._search_transducer
        in_frames = search(*self._encode(windows))
        return [
            [self._in_seconds(token, len(window) / RECOGNITION_RATE) for token in tokens]
            for window, tokens in zip(windows, in_frames, strict=True)
        ]

    def _in_seconds(self, token: Token, duration: float) -> Token:
        start, end = (min(t * self._frame_seconds, duration) for t in (token.start, token.end))
        return replace(token, start=start, end=end)

    @torch.inference_mode()
    def _measure_frame(self, stride: float) -> float:
        """Not every kind of encoder states its subsampling."""
        seconds = 4
        _, frames = self._encode([np.zeros(seconds * RECOGNITION_RATE, np.float32)])
        return round(seconds / stride / int(frames[0])) * stride

    def _encode(self, windows: Sequence[Samples]) -> tuple[torch.Tensor, torch.Tensor]:
        signals = [torch.tensor(resample(w, RECOGNITION_RATE, self._rate)) for w in windows]
        features, lengths = self._nemo.preprocessor(
            input_signal=torch.nn.utils.rnn.pad_sequence(signals, True).to(self._device),
            length=torch.tensor([len(signal) for signal in signals], device=self._device),
        )
        encoded, lengths = self._nemo.encoder(audio_signal=features.to(self._dtype), length=lengths)
        return encoded, lengths

    def _search_ctc(self, encoded: torch.Tensor, lengths: torch.Tensor) -> Iterator[list[Token]]:
        # NeMo's own CTC times start each token where the last one ended, across any pause.
        best = self._nemo.decoder(encoder_output=encoded).float().max(dim=-1)
        rows = zip(best.indices.tolist(), best.values.exp().tolist(), lengths.tolist(), strict=True)
        for labels, probabilities, length in rows:
            tokens, start = [], 0
            for label, run in itertools.groupby(labels[: int(length)]):
                end = start + len(list(run))
                if label != self._nemo.decoding.blank_id:
                    tokens.append(Token(label, start, end, max(probabilities[start:end])))
                start = end
            yield tokens

    def _search_transducer(
        self, encoded: torch.Tensor, lengths: torch.Tensor
    ) -> Iterator[list[Token]]:
        decoding = self._nemo.decoding
        classes = decoding.blank_id + 1
        for found in decoding.rnnt_decoder_predictions_tensor(encoded, lengths, True):
            ids, starts = _integers(found.y_sequence), _integers(found.timestamp)
            durations = _integers(found.token_duration) or [1] * len(ids)  # Only TDT has them.
            # NeMo rescales a probability so that a uniform guess scores 0.
            scores = found.non_blank_step_confidence_precomputed or []
            probabilities = [min((score * (classes - 1) + 1) / classes, 1) for score in scores]
            rows = zip(ids, starts, durations, probabilities or [None] * len(ids), strict=True)
            yield [Token(id_, at, at + max(frames, 1), p) for id_, at, frames, p in rows]


def split_at_tags(tokens: list[Token], decode: Callable[[list[int]], str]) -> list[TaggedTokens]:
    """The tokens without the tags. A tokenizer may have a token for a tag, or spell it out."""
    if not TAG.search(decode([token.id for token in tokens])):
        return [TaggedTokens(None, None, tokens)]
    pieces = list(_pieces(tokens, decode))
    ends = list(itertools.accumulate(len(piece.text) for piece in pieces))

    def between(first: int, end: int) -> list[Token]:
        return [token for piece in pieces[first:end] for token in piece.tokens]

    runs, done = [TaggedTokens(None, None, [])], 0
    for tag in TAG.finditer("".join(piece.text for piece in pieces)):
        first, end = bisect_right(ends, tag.start()), bisect_left(ends, tag.end()) + 1
        runs[-1].tokens = between(done, first)
        known = [each.probability for each in between(first, end) if each.probability is not None]
        runs.append(TaggedTokens(tag_language(tag[1]), min(known, default=None), []))
        done = end
    runs[-1].tokens = between(done, len(pieces))
    return runs


def spell_words(tokens: Sequence[Token], decode: Callable[[list[int]], str]) -> list[TokenizedText]:
    """Words with the space before them. In a script without spaces, each token is a word."""
    words: list[TokenizedText] = []
    for piece in _pieces(tokens, decode):
        unspaced = UNSPACED_LETTER.match(piece.text.lstrip())
        if not words:
            words.append(replace(piece, text=("" if unspaced else " ") + piece.text.lstrip()))
        elif CLOSING_MARKS.fullmatch(piece.text):
            # A mark may come long after its word, so it does not move the word's end.
            words[-1].text += piece.text.lstrip()
            words[-1].tokens += piece.tokens
        elif unspaced or piece.text[0].isspace():
            words[-1].end = min(words[-1].end, piece.start)
            words.append(piece)
        else:
            words[-1].text += piece.text
            words[-1].tokens += piece.tokens
            words[-1].end = piece.end
    return words


def _pieces(tokens: Sequence[Token], decode: Callable[[list[int]], str]) -> Iterator[TokenizedText]:
    """The text that each token adds. A bare space, or part of a character, waits for the next."""
    before: list[int] = []  # Decoded alone, a token loses its space.
    held: list[Token] = []
    for count, token in enumerate(tokens, 1):
        held.append(token)
        ids = [each.id for each in held]
        text = decode(before + ids).rstrip().removeprefix(decode(before).rstrip())
        if text and (count == len(tokens) or not text.endswith("\N{REPLACEMENT CHARACTER}")):
            yield TokenizedText(text, token.start, token.end, held)
            before, held = ids, []


def split_sentences(words: Sequence[TokenizedText]) -> Iterator[Sequence[TokenizedText]]:
    first = 0
    for count, word in enumerate(words, 1):
        if (
            count == len(words)
            or SENTENCE_END.search(word.text)
            or words[count].start - word.end >= SEGMENT_PAUSE_SECONDS
        ):
            yield words[first:count]
            first = count


def _segment(words: Sequence[TokenizedText], language: str | None, word_times: bool) -> Segment:
    timed = (Word(word.text, word.start, word.end, _confidence(word.tokens)) for word in words)
    return Segment(
        "".join(word.text for word in words),
        words[0].start,
        words[-1].end,
        words=tuple(timed) if word_times else (),
        tokens=tuple(token.id for word in words for token in word.tokens),
        language=language,
    )


def _confidence(tokens: Sequence[Token]) -> float | None:
    known = [token.probability for token in tokens if token.probability is not None]
    return statistics.geometric_mean(known) if known else None


def _integers(values: torch.Tensor | list[int] | None) -> list[int]:
    return [] if values is None else torch.as_tensor(values).long().tolist()
