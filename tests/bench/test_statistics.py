import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechkit.bench.statistics import (
    Criterion,
    StreamRecord,
    peak_at_once,
    percentile,
    play,
    summarize,
)


@pytest.mark.parametrize(
    ("chunks", "buffer", "spans"),
    [
        ([], 1, []),
        ([(1, 2), (2, 2)], 0.5, [(1.5, 5.5)]),
        ([(0, 1), (1, 1)], 0, [(0, 2)]),
        ([(0, 1), (1.5, 1)], 0, [(0, 1), (1.5, 2.5)]),
        ([(0, 1), (1.5, 1)], 0.5, [(0.5, 2.5)]),
        ([(0, 1), (3, 1), (3.5, 1), (6, 1)], 0, [(0, 1), (3, 5), (6, 7)]),
    ],
)
def test_the_player_stalls_only_when_it_catches_up(chunks, buffer, spans):
    assert play(chunks, buffer) == spans


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(1, 5))), st.integers(0, 5))
def test_all_audio_is_played_once_and_more_buffer_never_hurts(chunks, buffer):
    spans = play(sorted(chunks), buffer)
    assert sum(end - start for start, end in spans) == sum(seconds for _, seconds in chunks)
    assert peak_at_once(spans) == bool(chunks)
    assert len(play(sorted(chunks), buffer + 1)) <= len(spans)


def test_percentiles_are_measured_values():
    assert [percentile(range(200, 0, -1), percent) for percent in (50, 99)] == [100, 198]
    assert (percentile([1, 9], 99), percentile([], 50)) == (9, None)


def test_a_steady_load_is_counted_without_its_ramp():
    streams = [StreamRecord(due, [(due + 0.5, 4)]) for due in range(20)]
    step = summarize(streams, 1, 20, Criterion(buffer=0.5))
    assert (step.playing_mean, step.playing_peak, step.audio_seconds) == (4, 4, 80)
    assert (step.first_audio_p50, step.first_audio_p99, step.failed_on) == (0.5, 0.5, [])


def test_each_fault_is_counted_and_has_its_own_limit():
    streams = [
        StreamRecord(0, [(2, 1)]),
        StreamRecord(0, [(0, 1), (5, 1), (9, 1)]),
        StreamRecord(0, error="HTTP 429"),
        StreamRecord(0, [(0, 1)], error="broken stream"),
    ]
    step = summarize(streams, 1, 10, Criterion())
    assert (step.requests, step.underrun_share) == (4, 0.25)
    assert step.errors == {"HTTP 429": 1, "broken stream": 1}
    assert step.failed_on == ["first audio", "underruns", "errors"]
    assert summarize(streams, 1, 10, Criterion(0.2, 2, 0.25, 0.5)).failed_on == []


def test_a_step_without_audio_fails():
    step = summarize([StreamRecord(0, error="timeout")], 1, 10, Criterion())
    assert (step.first_audio_p99, step.playing_mean, step.playing_peak) == (None, 0, 0)
    assert step.failed_on == ["first audio", "errors"]
