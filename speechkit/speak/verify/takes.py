"""Transcribes each part of generated speech: to redo a bad one, and to time its words."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, replace

import numpy as np

from speechkit.audio.resample import resample
from speechkit.audio.tempo import change_speed
from speechkit.core.errors import UnsupportedError
from speechkit.core.options import SEED_RANGE, SamplingOptions, SpeechOptions, TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import Synthesizer
from speechkit.core.speech import Check, PartResult, Samples
from speechkit.core.transcript import RECOGNITION_RATE, Segment, Transcript
from speechkit.speak.align import by_pauses, by_words
from speechkit.speak.timing import typed_words
from speechkit.speak.verify.flaws import is_sounding, pauses
from speechkit.speak.verify.judge import check_speech, compare_words
from speechkit.speak.verify.mismatch import as_spoken, compare
from speechkit.text.languages import language_code, language_name, written_language
from speechkit.text.length import EMOTION_TAG, is_speakable
from speechkit.text.recommended import recognizer_advice
from speechkit.text.spoken.language import FEW_WORDS
from speechkit.text.words import split_words
from speechkit.transcribe.transcriber import Transcriber

OFF_SPEED = "At speed {speed:g}, the recognizer cannot follow words that it heard right at speed 1."


@dataclass(frozen=True)
class _Take:
    samples: Samples
    result: PartResult
    audio: Samples
    """The same samples at RECOGNITION_RATE."""
    heard: Transcript | str
    """Its transcript, or else why its words cannot be judged."""
    check: Check | None = None


class Verifier:
    """Stands in front of a synthesizer for one text."""

    def __init__(
        self,
        synthesizer: Synthesizer,
        transcriber: Callable[[str | None], Awaitable[Transcriber]],
        max_tries: int,
        language_around: str | None = None,
    ) -> None:
        """A heading is too short to detect a language in, and is heard in `language_around`."""
        self._language_around = language_around
        self.sample_rate = synthesizer.sample_rate
        self._synthesizer, self._limits = synthesizer, synthesizer.abilities.verify_thresholds
        self._transcriber = transcriber
        self._max_tries = max_tries
        self._language: str | None = None

    async def synthesize(
        self, text: str, options: SpeechOptions, priority: Priority
    ) -> AsyncGenerator[Samples | PartResult, None]:
        takes: list[_Take] = []
        for attempt in range(self._max_tries if options.verify else 1):
            chunks = [np.zeros(0, np.float32)]
            varied = replace(options, sampling=_varied(options.sampling, attempt))
            async with aclosing(self._synthesizer.synthesize(text, varied, priority)) as source:
                async for item in source:
                    if isinstance(item, PartResult):
                        result = item
                        continue
                    chunks.append(item)
                    if not options.verify:  # No take will be thrown away, so it need not wait.
                        yield item
            take = await self._transcribed(text, np.concatenate(chunks), result, options)
            if options.verify:
                take = await asyncio.to_thread(self._checked, text, take, options)
            takes.append(take)
            if take.check is None or not take.check.faults:
                break
            if isinstance(take.heard, Transcript):
                # Or babble that sounds like another language would escape the check of its words.
                options = replace(options, language=take.heard.language or options.language)
        take = max(takes, key=_rank)
        unchecked = take.heard if isinstance(take.heard, str) else None
        if (check := take.check) is not None:
            check = replace(check, tries=len(takes))
            if options.speed != 1 and isinstance(take.heard, Transcript):
                own = replace(options, language=take.heard.language or options.language)
                check = await self._at_speed(text, take, check, own)
                unchecked = OFF_SPEED.format(speed=options.speed) if check.score is None else None
            yield take.samples
        captions = await asyncio.to_thread(_captions, text, take) if options.timestamps else []
        notes = _warnings(text, take, check, unchecked, captions)
        yield replace(
            take.result,
            check=check,
            captions=tuple(captions),
            warnings=(*take.result.warnings, *notes),
        )

    def _checked(self, text: str, take: _Take, options: SpeechOptions) -> _Take:
        heard = take.heard if isinstance(take.heard, Transcript) else None
        is_translated = options.translate_to is not None
        check = check_speech(text, take.audio, take.result, heard, is_translated, self._limits)
        return replace(take, check=check)

    async def _at_speed(
        self, text: str, take: _Take, check: Check, options: SpeechOptions
    ) -> Check:
        """The check at the requested speed. Another take would not mend what that speed hides."""
        samples = await asyncio.to_thread(
            change_speed, take.samples, options.speed, self.sample_rate
        )
        options = replace(options, timestamps=False)
        heard = (await self._transcribed(text, samples, take.result, options)).heard
        if isinstance(heard, Transcript):
            score, misreadings = await asyncio.to_thread(compare_words, text, heard, self._limits)
            if check.faults or not misreadings:
                return replace(check, score=min(score, check.score or 0), heard=heard.text)
        return check.unheard()

    async def _transcribed(
        self, text: str, samples: Samples, result: PartResult, options: SpeechOptions
    ) -> _Take:
        audio = await asyncio.to_thread(resample, samples, self.sample_rate, RECOGNITION_RATE)
        try:
            heard = await self._transcribe(text, audio, options)
        except UnsupportedError as error:
            heard = str(error)
        return _Take(samples, result, audio, heard)

    async def _transcribe(
        self, text: str, audio: Samples, options: SpeechOptions
    ) -> Transcript | str:
        if options.translate_to is not None:
            return "In a translation the words are not those of the text."
        if not is_speakable(EMOTION_TAG.sub("", text)):
            return "The text has no words."
        language = language_code(options.language or "") or written_language(text) or self._language
        if language is None and len(split_words(text)) < FEW_WORDS:
            language = self._language_around
        transcriber = await self._transcriber(language)
        abilities = transcriber.recognizer.abilities
        if not (options.verify or abilities.word_times):
            return f"{abilities.name} gives no word times."
        if language is not None and not transcriber.trusts(language):
            return _untrusted(language)
        word_times = options.timestamps and abilities.word_times
        heard = await transcriber.transcribe(
            audio, TranscribeOptions(language=language, word_times=word_times)
        )
        if language is not None or not heard.text:  # Noise is wrong in every language.
            return heard
        if not transcriber.trusts(heard.language):
            return _untrusted(heard.language, is_guess=True)
        if (
            compare(text, heard.text, heard.language, self._limits).score
            >= self._limits.same_language_score
        ):
            self._language = heard.language
        elif (heard.language_probability or 1) < abilities.language_thresholds.guess_probability:
            return "The recognizer could not tell the language, and none was given."
        return heard


def _untrusted(language: str | None, is_guess: bool = False) -> str:
    name = language_name(language) if language else "this language"
    advice = recognizer_advice(language, is_guess)
    return f"The recognizer is not trusted with {name} (SPEECHKIT_ASR_TRUSTED_LANGUAGES). {advice}"


def _varied(sampling: SamplingOptions, attempt: int) -> SamplingOptions:
    """Without a seed every take differs anyway. Greedy decoding would give the same one again."""
    if not attempt:
        return sampling
    seed = sampling.seed
    if seed is not None:
        seed = (seed + attempt - SEED_RANGE.start) % 2**64 + SEED_RANGE.start
    return replace(
        sampling,
        seed=seed,
        temperature=sampling.temperature or None,
        top_k=None if sampling.top_k == 1 else sampling.top_k,
    )


def _rank(take: _Take) -> tuple[bool, bool, bool, float]:
    if (check := take.check) is None:
        return True, True, True, 1.0
    score = -len(check.faults) if check.score is None else check.score
    return not check.faults, len(take.samples) > 0, check.method == "words", score


def _captions(text: str, take: _Take) -> list[Segment]:
    heard, quiet = take.heard, pauses(is_sounding(take.audio))
    if isinstance(heard, Transcript):
        wording = as_spoken("".join(word.text for word in heard.words), heard.language, text)
        reworded = typed_words(wording.reversed(), heard.words) if wording.changes else heard.words
        for words in (reworded, heard.words):
            if timed := by_words(text, words, heard.language, quiet):
                return timed
    return by_pauses(text, quiet, len(take.audio) / RECOGNITION_RATE)


def _warnings(
    text: str, take: _Take, check: Check | None, unchecked: str | None, captions: list[Segment]
) -> list[str]:
    """`unchecked` says why the words were not checked."""
    notes, heard = [], take.heard
    if check and unchecked:
        notes.append(f"Speech was verified only for its length, loops and silence. {unchecked}")
    if check and check.faults:
        notes.append(
            f"The speech for {text!r} is the best of {check.tries}, and may be wrong: it "
            f"{', '.join(check.faults)}."
        )
    if not all(sentence.words for sentence in captions):
        if isinstance(heard, Transcript):
            is_timed = bool(heard.words) or not heard.text
            heard = (
                "What was heard is too unlike the text."
                if is_timed
                else "The recognizer gives no word times."
            )
        notes.append(f"Words could not be aligned, so the times are of sentences. {heard}")
    return notes
