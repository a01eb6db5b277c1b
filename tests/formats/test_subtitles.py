import html
import io
import unicodedata
from itertools import pairwise

import av
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from speechkit.core.transcript import Segment, Word
from speechkit.formats.cues import Cue, display_width, make_cues
from speechkit.formats.subtitles import to_srt, to_vtt
from speechkit.text.words import split_words

MARKUP = "a --> <b>b</b> &amp; {\\an8} c\\Nd\n\n2\r\n\r00:00:05,000 --> 00:00:06,000\ne"


def timed(text, start=0.0, pace=0.25, speaker=None):
    words = tuple(
        Word(word, start + index * pace, start + (index + 1) * pace)
        for index, word in enumerate(split_words(text))
    )
    return Segment(text, start, start + len(words) * pace, words, speaker=speaker)


def texts(*segments):
    return [cue.text for cue in make_cues(segments)]


def visible(text):
    return regex.sub(r"[\s\p{Cc}]", "", text)


@st.composite
def transcripts(draw):
    tokens = [" the", " Ọ̀yọ́", " end.", " so,", "好", "。", "ที่", " " + "w" * 50, MARKUP, "\n\n"]
    pieces = st.lists(st.sampled_from(tokens) | st.text(max_size=4), max_size=40)
    speakers = st.sampled_from([None, "Adé", "A>\n\n<b>", "名" * 30])
    segments, start = [], 0.0
    for text in draw(st.lists(pieces.map("".join), max_size=5)):
        start += draw(st.floats(0, 20))
        segment = timed(text, start, draw(st.sampled_from([0, 0.01, 0.3, 9])), draw(speakers))
        if draw(st.booleans()):
            segment = Segment(text, start, segment.end, speaker=segment.speaker)
        segments.append(segment)
    return segments


@given(transcripts())
def test_cues_are_readable_and_lose_nothing(segments):
    cues = make_cues(segments)
    assert [(c, cue.speaker) for cue in cues for c in visible(cue.text)] == [
        (c, segment.speaker) for segment in segments for c in visible(segment.text)
    ]
    assert all(0 < round(cue.end - cue.start, 3) <= 7 for cue in cues)
    assert all(before.end <= after.start for before, after in pairwise(cues))
    srt, vtt = to_srt(cues), to_vtt(cues)
    assert srt.count("-->") == srt.count("\n\n") == len(cues)
    assert vtt.count("-->") == vtt.count("\n\n") - 1 == len(cues)
    for block in srt.split("\n\n")[:-1]:
        lines = block.split("\n")[2:]
        assert len(lines) in (1, 2)
        assert all(display_width(line) <= 42 for line in lines)


def test_width_counts_graphemes_and_doubles_wide_ones():
    assert [display_width(text) for text in ("abc", "Ọ̀yọ́", "你好a", "ที่นี่")] == [3, 3, 5, 2]


def test_sentences_get_their_own_cues_with_their_words_times():
    cues = make_cues([timed("We went to see Dr. Ade. He was not at home.", start=2)])
    assert cues == [Cue(2, 3.5, "We went to see Dr. Ade."), Cue(3.5, 4.75, "He was not at home.")]


def test_a_long_sentence_breaks_at_its_clause_into_balanced_lines():
    text = "When the rain had stopped falling on the old town, we walked down to the river and swam"
    assert texts(timed(text)) == [
        "When the rain had stopped\nfalling on the old town,",
        "we walked down to the river and swam",
    ]


def test_a_pause_is_the_place_to_break():
    first, second = timed(" one two three"), timed(" word" * 15, start=1.5)
    assert texts(first, second)[0] == "one two three"
    assert texts(timed("so"), timed(" then", start=3)) == ["so", "then"]
    assert texts(timed("so"), timed("then", start=0.3)) == ["so then"]


def test_without_word_times_a_segment_is_shared_by_spoken_length():
    first, second = make_cues([Segment("It was 1234567890. Nobody was around.", 10, 17.7)])
    assert (first.start, first.end, second.start, second.end) == (10, 15.8, 15.9, 17.7)


def test_words_that_do_not_match_the_text_lose_none_of_it():
    assert texts(Segment("one two three", 0, 2, (Word("one", 0, 1),))) == ["one two three"]


def test_unspaced_text_breaks_at_punctuation_and_gains_no_spaces():
    first, second = "今天早上我们一起去了城里的市场，", "买了很多新鲜的水果和蔬菜。"
    assert texts(Segment(first, 0, 3), Segment(second, 3, 6)) == [f"{first}\n{second}"]


def test_tone_marks_stay_with_their_letter_even_in_a_word_too_wide():
    word = unicodedata.normalize("NFD", "ọ̀")
    assert texts(Segment(word * 60, 0, 5)) == [f"{word * 30}\n{word * 30}"]


def test_speakers():
    cues = make_cues([timed("Hi", 0, 1, "Adé"), timed(" there", 1, 1, "B & <i>")])
    assert to_srt(cues[:1]) == "1\n00:00:00,000 --> 00:00:01,000\nAdé: Hi\n\n"
    assert to_vtt(cues) == (
        "WEBVTT\n\n00:00:00.000 --> 00:00:01.000\n<v Adé>Hi\n\n"
        "00:00:01.000 --> 00:00:02.000\n<v B &amp; &lt;i&gt;>there\n\n"
    )


def test_times_carry_and_pass_99_hours():
    cue = Cue(3599.9996, 100 * 3600 + 61.5, "x")
    assert "01:00:00,000 --> 100:01:01,500" in to_srt([cue])
    assert "01:00:00.000 --> 100:01:01.500" in to_vtt([cue])


def test_silence_makes_valid_empty_files():
    cues = make_cues([Segment(" ", 0, 1)])
    assert (to_srt(cues), to_vtt(cues)) == ("", "WEBVTT\n\n")


@pytest.mark.parametrize(("write", "container"), [(to_srt, "srt"), (to_vtt, "webvtt")])
def test_ffmpeg_reads_markup_as_text(write, container):
    with av.open(io.BytesIO(write([Cue(1, 2, MARKUP)]).encode()), format=container) as file:
        (event,) = [sub for packet in file.demux() if packet.size for sub in packet.decode()]
    shown = event.ass.decode()
    assert "<b>b</b> &amp;" in shown.replace("\u2060", "")
    assert "an8" in shown
    assert not regex.search(r"\{\\[a-z]|c\\Nd", shown)
    assert shown.endswith("\\Ne")


def test_vtt_escapes_are_reversible():
    assert html.unescape(to_vtt([Cue(0, 1, "<b> &lt; -->")]).split("\n")[3]) == "<b> &lt; -->"
