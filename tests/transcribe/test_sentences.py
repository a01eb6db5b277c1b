import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechkit.core.transcript import Segment, Word
from speechkit.transcribe.sentences import LONGEST_SECONDS, sentences


def lines(*cues, **options):
    segments = [Segment(text, start, end, speaker=who) for start, end, text, who in cues]
    return [(round(s.start, 1), s.text) for s in sentences(segments, **options)]


def test_fragments_are_joined_and_cut_where_the_sentences_end():
    cues = [
        (0, 2, "Go on. We met Dr.", "A"),
        (2, 4, "Obi at the...", "A"),
        (4, 5, "...market.", "A"),
    ]
    assert lines(*cues, are_cues=True) == [
        (0, "Go on."),
        (0.7, "We met Dr. Obi at the... ...market."),
    ]


def test_a_cue_of_whole_sentences_stays_whole():
    assert lines((0, 4, "Yes. I know.", "A"), are_cues=True) == [(0, "Yes. I know.")]


def test_an_interjection_does_not_cut_another_s_sentence():
    cues = [(0, 2, "We went to", "A"), (1.5, 2.5, "Yes.", "B"), (2.6, 4, "the river.", "A")]
    assert lines(*cues) == [(0, "We went to the river."), (1.5, "Yes.")]


def test_a_pause_stands_in_for_a_missing_full_stop():
    cues = [(0, 1, "The title", "A"), (2, 3, "It starts", "A"), (6, 7, "again.", "A")]
    assert [start for start, _ in lines(*cues)] == [0, 2, 6]


def test_scripts_without_spaces():
    cues = [(0, 1, "你好。我们", "A"), (1, 2, "走吧。", "A")]
    assert [text for _, text in lines(*cues)] == ["你好。", "我们走吧。"]


def test_without_word_times_a_sentence_starts_after_the_nearest_pause():
    speech = {None: [(0, 1.2), (1.35, 3), (3.6, 8)]}
    cue = (0, 8, "This is the first one. And then the second.", "A")
    assert [start for start, _ in lines(cue, speech=speech)] == [0, 3.6]


def test_word_times_are_not_moved_to_a_pause_further_off():
    words = (Word("Yes.", 0, 1), Word(" Well,", 1, 2), Word(" no.", 2.8, 3))
    found = sentences([Segment("Yes. Well, no.", 0, 3, words)], {None: [(0, 2), (2.8, 3)]})
    assert [each.start for each in found] == [0, 1]


def test_a_sentence_in_two_languages_has_neither():
    halves = [Segment("Mo fẹ́", 0, 1, language="yo"), Segment(" some rice.", 1, 2, language="en")]
    assert [each.language for each in sentences(halves)] == [None]


@pytest.mark.parametrize("are_cues", [False, True])
@given(st.lists(st.tuples(st.floats(0, 3), st.floats(0, 6), st.text("aB .,?…", max_size=12))))
def test_no_letter_is_lost_and_no_line_is_endless(are_cues, cues):
    segments, now = [], 0.0
    for pause, seconds, text in cues:
        segments.append(Segment(text, now + pause, now := now + pause + seconds))
    found = sentences(segments, are_cues=are_cues)
    assert "".join("".join(s.text for s in found).split()) == "".join(
        "".join(s.text for s in segments).split()
    )
    assert all(0 <= each.end - each.start <= LONGEST_SECONDS + 9 for each in found)
