from hypothesis import given
from hypothesis import strategies as st

from speechkit.models.orpheus.frames import FrameParser, frame_tokens, without_repeats

CODES = st.sampled_from([0, 4095]) | st.integers(0, 4095)
FRAMES = st.lists(st.tuples(*[CODES] * 7), max_size=12)


@given(FRAMES, st.integers(1, 20))
def test_frames_survive_any_grouping(frames, size):
    tokens, parser = frame_tokens(frames), FrameParser()
    groups = (tokens[start : start + size] for start in range(0, len(tokens), size))
    assert [frame for group in groups for frame in parser.push(group)] == frames
    assert parser.resyncs == 0


@given(FRAMES, st.tuples(*[CODES] * 7), st.integers(1, 6), st.lists(st.integers(0, 128265)))
def test_a_broken_frame_costs_only_itself(before, after, kept, junk):
    broken = frame_tokens([after])[:kept] + junk
    parser = FrameParser()
    assert parser.push(frame_tokens(before) + broken + frame_tokens([after])) == [*before, after]
    assert parser.resyncs == len(broken)


def test_repeats_are_judged_by_their_first_code():
    a, also_a, b = (1,) * 7, (1, *[9] * 6), (2,) * 7
    tokens = frame_tokens([a, also_a, b, b, a]) + frame_tokens([b])[:3]
    assert list(without_repeats(tokens)) == frame_tokens([a, b, a])
