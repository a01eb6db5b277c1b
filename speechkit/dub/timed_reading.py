"""Speaks subtitles at their times, with silence between them."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from math import inf

from speechkit.core.lease import Lease
from speechkit.core.options import SpeechOptions
from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.dub.casting import Casting
from speechkit.dub.fitting import fitted
from speechkit.dub.result import Dub, Line
from speechkit.speak.journal import Journal
from speechkit.speak.renderer import silence
from speechkit.speak.result import SpeechReport
from speechkit.speak.task import SpeechTask


async def read_at_times(
    dub: Dub,
    options: SpeechOptions,
    lease: Lease,
    speech: SpeechTask,
    report: SpeechReport,
    journal: Journal | None,
) -> AsyncGenerator[Samples, None]:
    """`dub` has the lines, and gets their voices. The options' own voice is for those with no
    speaker, and is the first that is given to a speaker."""
    with lease() as models:
        lines = dub.lines
        own = (await models.voice(options, "\n".join(line.text for line in lines))).voice
        language = own.languages[0] if len(own.languages) == 1 else None
        others = [
            voice
            for voice in await models.voices(language)
            if voice.name != own.name and (language or voice.model == own.model)
        ]
        casting = Casting(models, None, [own, *others], report.warnings, reads_labels=True)
        if any(line.speaker is None for line in lines):
            casting.assigned[""] = own
        voices = await casting.cast(lines, {})
        dub.voices = {speaker: voice.name for speaker, voice in voices.items()}

        def speaking(line: Line) -> SpeechOptions:
            voice, language = voices[line.speaker], options.language or line.language
            model = options.model if voice.model == own.model else None
            return replace(options, voice=voice.resolved, model=model, language=language)

        end, position = max(line.original_end for line in lines), 0
        # The last line has all the time there is.
        async with aclosing(fitted(lines, speaking, inf, speech, report, journal)) as spoken:
            async for line, samples in spoken:
                start = round((line.start or 0) * OUTPUT_RATE)
                for block in silence(start - position):
                    yield block
                position, dub.progress = start + len(samples), line.original_end / (end or 1)
                yield samples
        for block in silence(round(end * OUTPUT_RATE) - position):
            yield block
