"""Text to speech: clean, split, generate the parts, and join them in order."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import partial

import numpy as np

from speechkit.audio.fade import Joiner
from speechkit.audio.tempo import Tempo
from speechkit.core.errors import InvalidRequestError, NoAudioError
from speechkit.core.protocols import Synthesizer
from speechkit.core.settings import Settings
from speechkit.core.speech import NEVER_SPLIT_BELOW, PartResult, Samples, SpeechOptions, SpeechPlan
from speechkit.speak.captions import Spelling, place_captions
from speechkit.speak.result import Speech, SpeechReport, SpokenPart
from speechkit.speak.scheduler import Part, PartRunner
from speechkit.speak.verify.takes import Reviewer
from speechkit.text.length import is_speakable, spoken_length
from speechkit.text.split import split_text
from speechkit.text.validation import as_clean_options, as_clean_text, check_text_length
from speechkit.transcribe.transcriber import Transcriber

MISSING_TEXT = "Missing 'inputs' (target text)."
THREAD_ABOVE_CHARACTERS = 2000
"""Preparing more text than this on the loop would hold up other streams."""
CUTS = {
    "cap": "was cut short at max_new_tokens or the end of the context",
    "runaway": "ran far longer than its text, and was cut off",
}


class Speaker:
    def __init__(
        self,
        synthesizer: Synthesizer,
        settings: Settings,
        transcriber: Callable[[], Awaitable[Transcriber]] | None = None,
    ) -> None:
        self.synthesizer = synthesizer
        self._transcriber = transcriber
        self._settings = settings

    async def speak(self, text: str, options: SpeechOptions) -> Speech:
        """The whole speech, in memory."""
        check_text_length(len(text), self._settings, "max_text_characters")
        report = SpeechReport()
        chunks, parts = [], []
        async with aclosing(self.stream(text, options, report, live=False)) as items:
            async for item in items:
                if isinstance(item, SpokenPart):
                    parts.append(item)
                else:
                    chunks.append(item)
        return Speech(np.concatenate(chunks), tuple(parts), report)

    async def stream(
        self, text: str, options: SpeechOptions, report: SpeechReport, *, live: bool
    ) -> AsyncGenerator[Samples | SpokenPart, None]:
        """Audio in order, with each part after its audio. The totals go into `report`.

        Live audio leaves at once. Otherwise a part leaves when whole, so a cut one can be redone.
        """
        check_text_length(len(text), self._settings, "max_stream_characters")
        options = as_clean_options(options, self._settings)
        if len(text) > THREAD_ABOVE_CHARACTERS:
            texts, plan = await asyncio.to_thread(self._prepare, text, options)
        else:
            texts, plan = self._prepare(text, options)
        rate = report.sample_rate = self.synthesizer.sample_rate
        report.warnings += plan.warnings
        characters = sum(map(len, texts))
        reviewer = Reviewer(self.synthesizer, self._transcriber, self._settings.max_verify_tries)
        if options.timestamps:
            clean = partial(as_clean_text, field="inputs", settings=self._settings)
            spelling = await asyncio.to_thread(Spelling, text, clean)
        runner = PartRunner(
            reviewer if options.verify or options.timestamps else self.synthesizer,
            texts,
            options,
            window=self._settings.max_parts_in_flight or self.synthesizer.parallel_parts,
            live=live,
            may_redo=len(texts) > 1 or characters >= NEVER_SPLIT_BELOW,
            follow_first_voice=plan.voice_is_unset,
        )
        joiner, tempo = Joiner(rate), Tempo(options.speed, rate)
        scale = 1 / (rate * options.speed)
        part_start = position = 0
        async with aclosing(runner.run()) as items:
            async for item in items:
                if not isinstance(item, tuple):
                    position += len(item)
                    if len(audio := tempo.push(joiner.push(item, not runner.at_last_part))):
                        yield audio
                    continue
                if len(audio := tempo.push(joiner.end_part())):
                    yield audio
                part, result = item
                _record(report, part, result)
                report.progress += len(part.text) / characters
                start, end = part_start * scale, position * scale
                spoken = SpokenPart(part.text, start, end, result.token_ids, result.check)
                if options.verify:
                    report.checked_parts.append(replace(spoken, token_ids=()))
                if options.timestamps:
                    place_captions(result.captions, report.captions, start, options.speed, spelling)
                yield spoken
                part_start = position
        if position == 0:
            raise NoAudioError(report.prompt_tokens, report.generated_tokens)
        if len(audio := tempo.flush()):
            yield audio
        report.progress = 1.0

    def _prepare(self, text: str, options: SpeechOptions) -> tuple[list[str], SpeechPlan]:
        text = as_clean_text(text, "inputs", self._settings).strip()
        if not text:
            raise InvalidRequestError(MISSING_TEXT, param="inputs")
        plan = self.synthesizer.plan(text, options)
        if len(text) < NEVER_SPLIT_BELOW or spoken_length(text) <= plan.whole_size:
            return [text], plan
        return split_text(text, plan.part_size), plan


def _record(report: SpeechReport, part: Part, result: PartResult) -> None:
    report.prompt_tokens += result.prompt_tokens
    report.generated_tokens += len(result.token_ids)
    report.resyncs += result.resyncs
    report.warnings += [text for text in result.warnings if text not in report.warnings]
    fault = CUTS.get(result.ending)
    if fault is None and not part.has_audio and is_speakable(part.text):
        fault = "gave no audio"
    if fault:
        report.finish_reason = "length"
        report.lost_words |= result.ending != "runaway"
        report.warnings.append(f"The speech for {part.text!r} {fault}.")
