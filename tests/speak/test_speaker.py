"""Long texts and misbehaving models, with the real codec and a scripted language model."""

import asyncio
import gc

import numpy as np
import pytest

from speechkit import SpeechKitError
from speechkit.core.errors import EngineError
from speechkit.models.orpheus import vocabulary as ids
from speechkit.text.length import spoken_length
from tests.helpers import eventually, prose, reading_books, snr_db
from tests.scripted import quick_speech, speech

ENDLESS = speech(600)[:-1]


def texts(result):
    return [part.text for part in result.parts]


@pytest.mark.parametrize(
    "text",
    [prose(600), prose(5000), prose(1200).replace(".", ""), "你好世界" * 100],
    ids=["600", "5000", "unpunctuated", "chinese"],
)
def test_all_of_a_long_text_is_spoken_in_order(text, scripted):
    handler, engine = scripted()
    result = handler.kit.speak(text)
    assert "".join(texts(result)).replace(" ", "") == text.replace(" ", "")
    expected = [quick_speech(f"Eniola: {part}") for part in texts(result)]
    assert result.token_ids == [token for tokens in expected for token in tokens]
    assert len(result.samples) == sum(len(tokens) // 7 for tokens in expected) * 2048
    assert result.report.prompt_tokens == sum(len(call.prompt) for call in engine.calls)
    assert (result.report.finish_reason, engine.most_running) == ("stop", 4)


@pytest.mark.parametrize(("cap", "longest"), [(512, 51.2), (1200, 120), (4096, 200)])
def test_parts_are_sized_for_the_cap(cap, longest, scripted):
    sizes = map(spoken_length, texts(scripted()[0].kit.speak(prose(1500), max_new_tokens=cap)))
    assert longest / 2 < max(sizes) <= longest


@pytest.mark.parametrize(("characters", "cap"), [(59, 100), (115, 1200), (280, 3000)])
def test_short_or_fitting_text_is_one_prompt(characters, cap, scripted):
    handler, engine = scripted()
    text = prose(characters)[: characters - 1] + "."
    handler.kit.speak(text, max_new_tokens=cap)
    assert [call.text for call in engine.calls] == [f"Eniola: {text}"]


def test_a_capped_part_is_split_and_done_again(scripted):
    handler, _ = scripted(lambda text: ENDLESS if len(text) > 70 else quick_speech(text))
    result = handler.kit.speak(text := prose(300))
    assert " ".join(texts(result)) == text
    assert (result.report.finish_reason, result.report.warnings) == ("stop", [])


def test_a_part_is_done_again_only_once(scripted):
    handler, engine = scripted(lambda text: ENDLESS)
    reply = handler({"inputs": prose(70), "parameters": {"max_new_tokens": 900}})
    assert len(engine.calls) == 3
    assert reply["finish_reason"] == "length"
    assert len(reply["warnings"]) == 2


def test_a_part_that_has_been_sent_is_not_repeated(scripted):
    handler, engine = scripted(lambda text: [*ENDLESS[:70], 1.0, *ENDLESS[70:]])
    with handler.kit.stream(prose(70)) as stream:
        samples = sum(map(len, stream))
    assert len(engine.calls) == 1
    assert (samples, stream.report.finish_reason) == (1200 // 7 * 2048, "length")


def test_a_silent_part_is_reported(scripted):
    handler, _ = scripted(lambda text: speech(0 if "Zebra" in text else 2))
    report = handler.kit.speak(f"{prose(200)} Zebra. {prose(200)}").report
    assert report.finish_reason == "length"
    assert "Zebra" in report.warnings[0]


def test_a_runaway_is_cut_in_proportion_to_its_text(scripted):
    handler, engine = scripted(lambda text: ENDLESS)

    def seconds(text, **options):
        result = handler.kit.speak(text, max_new_tokens=4000, **options)
        assert result.report.finish_reason == "length"
        assert "far longer" in result.report.warnings[0]
        return result.duration

    assert 6 <= seconds("Hi.") < 6.2
    assert len(engine.calls[0].tokens) < 520
    plain = seconds("Hello you, my old friend")
    assert seconds("Hello you, 1234567890123") > plain * 1.5
    assert seconds("<laugh> <sigh> <yawn> oh") > plain * 1.5
    assert seconds("Hello you, my old friend", translate_to="yo") > plain * 1.5


@pytest.mark.parametrize("voice", ["none", "random"])
def test_later_parts_follow_the_voice_that_the_model_picked(voice, scripted):
    handler, engine = scripted()
    handler.kit.speak(prose(500), voice=voice)
    first, *later = engine.calls
    turn = [*first.prompt, *first.tokens, ids.END_OF_AI]
    assert len(later) > 2
    assert all(call.prompt[: len(turn)] == turn for call in later)
    assert engine.most_running > 1


@pytest.mark.parametrize("frames", range(1, 11))
def test_short_speech_keeps_every_sample(frames, scripted):
    assert len(scripted(lambda text: speech(frames))[0].kit.speak("Hi").samples) == frames * 2048


def test_streamed_audio_equals_whole_audio_and_joins_are_silent(scripted):
    kit = scripted()[0].kit
    whole = kit.speak(prose(400), seed=5)
    assert snr_db(np.concatenate(list(kit.stream(prose(400), seed=5))), whole.samples) > 60
    for part in whole.parts[1:]:
        join = round(part.start * whole.sample_rate)
        assert not whole.samples[join - 1 : join + 1].any()
    assert whole.samples[0] and whole.samples[-1]


def test_misplaced_tokens_are_skipped_and_counted(scripted):
    good = speech(3)
    reply = scripted(lambda text: [*good[:7], 42, 43, *good[7:]])[0]({"inputs": "Hi"})
    assert (reply["decode_resyncs"], len(reply["audio_sample"])) == (2, 3 * 2048)


def test_a_failing_part_fails_the_text_and_stops_the_others(scripted):
    handler, engine = scripted(lambda t: [EngineError("Broken")] if "Zebra" in t else [60.0])
    assert handler({"inputs": f"{prose(200)} Zebra."}) == {"error": "Broken"}
    assert engine.running == 0


@pytest.mark.parametrize("leave", ["close", "drop"])
def test_leaving_a_stream_cancels_its_work(leave, scripted):
    handler, engine = scripted(lambda text: [*speech(4)[:-1], 60.0])
    stream = handler.kit.stream(prose(2000))
    next(stream)
    assert engine.running == 4
    if leave == "close":
        stream.close()
    else:
        del stream
        gc.collect()
    eventually(lambda: engine.running == 0)


def test_a_reader_that_stalls_stalls_the_book(scripted):
    handler, engine = scripted()
    with handler.kit.stream(prose(100_000)) as stream:
        next(stream)
        handler.kit.speak(prose(3000), voice="Zac")  # Long enough for the book to have run on.
        assert sum(call.text.startswith("Eniola") for call in engine.calls) < 16


def test_the_part_that_is_heard_next_goes_first(scripted):
    handler, engine = scripted()
    list(handler.kit.stream(prose(1000)))
    assert [call.priority for call in engine.calls[:4]] == [0, 1, 2, 3]


def test_a_live_text_s_later_parts_do_not_wait_for_books(scripted):
    handler, engine = scripted(
        lambda text: speech(2) if text.startswith("zac") else [600.0], max_streams=3
    )
    with reading_books(handler.kit, 2):
        eventually(lambda: engine.running == 3)
        with handler.kit.stream(prose(1000), voice="zac") as stream:
            assert sum(map(len, stream)) >= 8 * 2 * 2048
    assert engine.most_running == 3


def test_another_loop_can_call_and_cancel(scripted):
    handler, engine = scripted(lambda text: [60.0] if "wait" in text else speech(5))

    async def use():
        whole = await handler.kit.aspeak("Hi")
        chunks = [chunk async for chunk in handler.kit.stream("Hi")]
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(handler.kit.aspeak("wait"), 0.2)
        return len(whole.samples), sum(map(len, chunks))

    assert asyncio.run(use()) == (5 * 2048, 5 * 2048)
    eventually(lambda: engine.running == 0)


def test_closing_the_kit_fails_open_streams(scripted):
    handler, _ = scripted(lambda text: [*speech(4)[:-1], 60.0])
    stream = handler.kit.stream("Hi")
    next(stream)
    handler.close()
    with pytest.raises(SpeechKitError, match="closed"):
        list(stream)
    assert "closed" in handler({"inputs": "Hi"})["error"]
