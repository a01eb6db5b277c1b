from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scripts.accuracy.verify import SENTENCES
from speechkit.core.speech import PartResult
from speechkit.core.transcript import Segment, Transcript, Word
from speechkit.speak.align import by_pauses, by_words
from speechkit.speak.verify.judge import check_speech
from speechkit.speak.verify.mismatch import compare
from speechkit.text.languages import written_language

TEXT = "Their mother bought 25 oranges at the colourful market."


@pytest.mark.parametrize(
    ("heard", "misreadings"),
    [
        ("there mother bought twenty-five Oranges, at the colorful market", ()),
        ("Their mother brought 25 oranges at the colour full market.", ()),
        ("Their mother bought 25 at the colourful market.", ("skipped 'oranges'",)),
        ("Their mother mother bought 25 oranges at the colourful market.", ("added 'mother'",)),
        (f"{TEXT} Thank you.", ("added 'thank you'",)),
        (TEXT.replace("oranges", "footballs"), ("said 'footballs' for 'oranges'",)),
    ],
)
def test_misreadings_are_told_from_mishearings(heard, misreadings):
    assert tuple(map(str, compare(TEXT, heard, "en").misreadings)) == misreadings


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Ọ̀rẹ́ mi, ẹ káàárọ̀", "yo"),
        ("Ụtụtụ ọma, kedu ka ị mere?", "ig"),
        ("Ƙasar nan tana da ɗan girma", "ha"),
        ("Việt Nam đẹp lắm, học đi", None),
        ("We drove to Ọ̀yọ́ early in the morning to see her.", "en"),
        ("The man dey for the house.", "pcm"),
        ("The man is in the house.", "en"),
        ("Was ist in dem Haus?", None),
        ("", None),
    ],
)
def test_written_languages(text, language):
    assert written_language(text) == language


def test_another_sentence_never_passes():
    pairs = permutations(SENTENCES.read_text().splitlines(), 2)
    assert [pair for pair in pairs if not compare(*pair, "en").misreadings] == []


def test_words_are_matched_by_their_letters():
    heard = [Word(text, at, at + 1) for at, text in enumerate(["twenty", " five", " ice-cream"])]
    (sentence,) = by_words("25 ice cream", heard, "en")
    times = [time for word in sentence.words for time in (word.start, word.end)]
    assert times == pytest.approx([0, 2, 2, 2 + 3 / 9, 2 + 4 / 9, 3])


@pytest.mark.parametrize(
    ("text", "times"), [("nine, and", [1.8, 2.3, 2.6, 2.7]), ("nine and", [1.8, 2.1, 2.1, 2.7])]
)
def test_the_pause_at_a_comma_belongs_to_neither_word(text, times):
    heard = [Word("nine,", 1.8, 2.1), Word(" and", 2.1, 2.7)]
    (sentence,) = by_words(text, heard, "en", [(0, 1.8), (2.3, 2.6), (2.7, 3)])
    assert [t for word in sentence.words for t in (word.start, word.end)] == pytest.approx(times)


@given(st.text("ab 1.?—好<laugh>\n", min_size=1, max_size=40), st.lists(st.text("ab1 .好")))
def test_times_never_run_backwards(text, heard):
    words = [Word(f" {word}", at, at + 1) for at, word in enumerate(heard)]
    pauses = [(0, 0.1), (1, 1.2)]
    for sentences in (by_words(text, words, "en", pauses) or [], by_pauses(text, pauses, 3)):
        pieces = [piece for each in sentences for piece in each.words or [each]]
        times = [time for piece in pieces for time in (piece.start, piece.end)]
        assert times == sorted(times)


@pytest.mark.parametrize(
    ("text", "heard"),
    [
        ("At 3:30 pm.", "At 3.30 p.m."),
        ("Walk 5 km now.", "Walk five kilometers now."),
        ("Call 555-1234.", "Call 5551234."),
        ("On Main St. today", "On Main Street today"),
    ],
)
def test_ways_of_writing_are_forgiven(text, heard):
    assert compare(text, heard, "en").misreadings == ()


def test_a_script_without_spaces_must_match_as_well_as_any():
    heard = [Word(letter, at, at + 1) for at, letter in enumerate("今天天一二三四五六七八")]
    assert by_words("今天天气很好我们去公园", heard, "zh") is None


def word_faults(text, heard):
    def faults(transcript):
        return check_speech(text, np.zeros(16_000, np.float32), PartResult(), transcript, False)

    transcript = Transcript(segments=[Segment(heard, 0, 1)], language="en")
    return faults(transcript).faults[: -len(faults(None).faults)]


@pytest.mark.parametrize(
    "noise",
    [
        "Ha!", "Ha ha ha.", "Hahaha,", "Ah-ha-ha!", "He he.", "Hehehe", "Heh.", "Ho, ho, ho!",
        "Ahh.", "Oh,", "Ooh.", "Ugh.", "Uh, um,", "Hmm.", "Mm-hmm.", "Phew!", "Ahem.", "Aww.",
        "(laughs)", "[LAUGHTER]", "*sighs*", "(audience laughing)", "[ Coughing ]", "哈哈哈",
    ],
)  # fmt: skip
def test_a_noise_is_forgiven_only_where_a_tag_asks_for_one(noise):
    heard = f"That was close. {noise} Shall we go?"
    assert word_faults("That was close. <laugh> Shall we go?", heard) == ()
    assert word_faults("That was close. Shall we go?", heard) != ()


@pytest.mark.parametrize(
    "words",
    [
        "home", "who", "we", "me", "how", "woe", "he", "hi", "am", "a", "awe", "owe", "ham", "hum",
        "hue", "hoe", "mom", "whom", "ha ha home", "laugh",
    ],
)  # fmt: skip
def test_a_tag_does_not_excuse_an_invented_word(words):
    faults = word_faults(
        "That was close. <laugh> Shall I go?", f"That was close {words} shall I go"
    )
    assert faults == (f"added {words!r}",)
