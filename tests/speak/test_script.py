import asyncio
from contextlib import aclosing

import numpy as np
import pytest

from speechkit import SpeechKit
from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.options import SpeechOptions
from speechkit.core.priority import LIVE, NEXT
from speechkit.speak.mode import STREAMED
from speechkit.speak.result import SpeechReport, SpokenPart
from speechkit.speak.script import Mark, Pause, Say, from_deltas
from tests.helpers import prose
from tests.tones import PITCHES, SETTINGS, pitch, tone_backends

RATE = 24_000
ONE_SECOND = "Twenty letters here."


@pytest.fixture
def kit():
    with tone_backends(), SpeechKit(**SETTINGS, max_audio_seconds=60) as kit:
        kit.bridge.call(kit.runtime.catalog.default_engine("tts").get())
        yield kit


async def script_of(entries):
    for entry in entries:
        if isinstance(entry, Exception):
            raise entry
        yield entry


def speak(kit, *entries):
    return kit.bridge.call(kit.runtime.speech.speak(script_of(entries)))


def live(kit, script):
    return aclosing(kit.runtime.speech.stream(script, SpeechReport(), STREAMED))


async def settle():
    for _ in range(100):
        await asyncio.sleep(0)


def test_each_thing_has_its_own_voice_and_speed_and_pauses_are_exact(kit):
    speech = speak(
        kit,
        Pause(0.25),
        Say(ONE_SECOND, SpeechOptions("high", speed=2)),
        Pause(1.5),
        Say(ONE_SECOND, SpeechOptions("low", speed=0.5)),
        Say(ONE_SECOND, SpeechOptions("high")),
    )
    spans = [(part.start, part.end) for part in speech.parts]
    assert spans == [(0.25, 0.75), (2.25, 4.25), (4.25, 5.25)] and speech.duration == 5.25
    pieces = np.split(speech.samples, [round(RATE * at) for at in (0.25, 0.75, 2.25, 4.25)])
    assert not pieces[0].any() and not pieces[2].any()
    pitches = [pitch(pieces[place], RATE) for place in (1, 3, 4)]
    assert pitches == pytest.approx([PITCHES[name] for name in ("high", "low", "high")], abs=3)


def test_captions_follow_the_pauses_and_speeds(kit):
    timed = SpeechOptions(timestamps=True, speed=2)
    speech = speak(kit, Say(ONE_SECOND, timed), Pause(1), Say("A second one is here", timed))
    first, second = speech.report.captions
    assert (first.start, first.end, second.start, second.end) == pytest.approx(
        (0, 0.5, 1.5, 2), abs=0.05
    )


def test_speech_starts_before_the_script_has_ended_and_marks_keep_their_place(kit):
    async def run():
        heard = asyncio.Event()

        async def script():
            yield Mark("one")
            yield Say(ONE_SECOND)
            await heard.wait()
            yield Mark("two")
            yield Say("Ten of it.")

        samples, places = 0, {}
        async with live(kit, script()) as items:
            async for item in items:
                if isinstance(item, Mark):
                    places[item.label] = samples
                elif not isinstance(item, SpokenPart):
                    samples += len(item)
                    heard.set()
        return places, samples

    assert kit.bridge.call(run()) == ({"one": 0, "two": RATE}, 1.5 * RATE)


def test_things_are_generated_side_by_side_and_the_one_being_heard_goes_first(kit):
    tones, texts = kit.runtime.catalog.loaded_synthesizer, ["One.", "Two.", "Three.", "Four."]

    async def run():
        tones.gates = {text: asyncio.Event() for text in texts}
        async with live(kit, script_of(map(Say, texts))) as items:
            reading = asyncio.ensure_future(anext(items))
            await settle()
            ranks = [{text: priority.value for text, priority in tones.running.items()}]
            tones.gates["One."].set()
            await reading
            while not isinstance(await anext(items), SpokenPart):
                pass
            await settle()
            return [*ranks, {text: priority.value for text, priority in tones.running.items()}]

    before, after = kit.bridge.call(run())
    assert before == {"One.": LIVE, "Two.": NEXT, "Three.": NEXT + 1}
    assert after == {"Two.": LIVE, "Three.": NEXT, "Four.": NEXT + 1}
    assert tones.running == {}


@pytest.mark.parametrize("entry", [Say("Again."), Mark("again"), Pause(0)], ids=type)
def test_an_endless_script_is_read_only_a_little_ahead_and_is_closed(kit, entry):
    read, closed = [], []

    async def endless():
        yield Say(ONE_SECOND)
        try:
            while True:
                read.append(1)
                yield entry
        finally:
            closed.append(True)

    async def run():
        async with live(kit, endless()) as items:
            await anext(items)
            await settle()

    kit.bridge.call(run())
    assert closed and len(read) <= (3 if isinstance(entry, Say) else 100)


@pytest.mark.parametrize(
    "fault", [Say("Fail."), Say(" "), Pause(-1), RuntimeError("The writer broke.")]
)
def test_what_came_before_a_fault_is_still_spoken(kit, fault):
    async def run():
        parts = []
        with pytest.raises((RuntimeError, InvalidRequestError)):
            async with live(kit, script_of([Say(ONE_SECOND), fault, Say("Never.")])) as items:
                async for item in items:
                    parts += [item.text] if isinstance(item, SpokenPart) else []
        return parts

    assert kit.bridge.call(run()) == [ONE_SECOND]


def test_the_limits_are_on_the_whole_script(kit):
    with pytest.raises(LimitError, match="SPEECHKIT_MAX_TEXT_CHARACTERS"):
        speak(kit, Say("Hello."), Say(prose(20_000)[:19_999]))
    with pytest.raises(LimitError, match="SPEECHKIT_MAX_AUDIO_SECONDS"):
        speak(kit, Pause(40), Pause(40))
    with pytest.raises(InvalidRequestError, match="pause"):
        speak(kit, Pause(float("nan")))


def test_deltas_become_phrases_between_marks():
    async def run():
        deltas = script_of(["Well, **he", "llo** there. ", "---"])
        return [entry async for entry in from_deltas(deltas, SpeechOptions())]

    entries = asyncio.run(run())
    assert (
        "".join(e.label or "" for e in entries if isinstance(e, Mark))
        == "Well, **hello** there. ---"
    )
    assert [e.text.strip() for e in entries if isinstance(e, Say)] == ["Well,", "hello there."]
