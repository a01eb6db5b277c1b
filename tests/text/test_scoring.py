import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechkit.core.errors import InvalidRequestError
from speechkit.text.scoring import comparable_words, word_error_rate
from speechkit.text.spoken.normalizer import Normalizer


@pytest.mark.parametrize(
    ("written", "said", "language"),
    [
        ("Hello, <laugh> WORLD!", "hello world", None),
        ("It’s ‘well-known’", "it's well known", "en"),
        ("21", "twenty-one", None),
        ("1,000", "a thousand", "en-GB"),
        ("105", "one hundred and five", "English"),
        ("3.5", "three point five", "en"),
        ("-0.05", "minus zero point zero five", "en"),
        ("1st, 22nd, 103rd", "first twenty-second one hundred and third", "en"),
        ("1984", "nineteen eighty-four", "en"),
        ("1984", "one thousand nine hundred and eighty-four", "en"),
        ("1905", "nineteen oh five", "en"),
        ("1,500", "fifteen hundred", "en"),
        ("2024", "twenty twenty-four", "en"),
        ("2005", "two thousand and five", "en"),
        ("the 1980s", "the nineteen eighties", "en"),
        ("$5 or $1", "five dollars or one dollar", "en"),
        ("$5.50", "five dollars and fifty cents", "en"),
        ("£2.5 million, $3 billion", "two point five million pounds three billion dollars", "en"),
        ("₦200", "two hundred naira", "pcm"),
        ("₹20.50, ¥300", "twenty rupees and fifty paise, three hundred yen", "en"),
        ("¥1.25", "one point two five yen", "en"),
        ("50%", "fifty per cent", "en"),
        ("9:05 a.m.", "nine oh five AM", "en"),
        ("007", "zero zero seven", "en"),
        ("Mr. & Mrs. Ade", "mister and missus Ade", "en"),
        ("21 ans", "vingt et un ans", "fr"),
        ("1.000.000 und 3,5", "eine Million und drei Komma fünf", "de"),
        ("21", "ishirini na moja", "sw"),
        ("我有21个。", "我有二十一个", "zh"),
        ("1,000", "1000", "yo"),
        ("IŞIK İyi", "ışık iyi", "tr"),
        ("ʼyaʼya", "'ya'ya", "ha"),
        ("e\u0329ko\u0329", "ẹkọ", "yo"),
    ],
)
def test_ways_of_writing_are_forgiven(written, said, language):
    assert comparable_words(written, language) == comparable_words(said, language) != []


@pytest.mark.parametrize(
    ("one", "other", "language"),
    [
        ("ọkọ̀", "ọkọ́", "yo"),
        ("ọkọ", "oko", None),
        ("ƙasa", "kasa", "ha"),
        ("काम", "कम", "hi"),
        ("3.5", "35", "en"),
        ("3.5", "3 5", "yo"),
        ("1984", "1948", "en"),
        ("2010", "30", "en"),
        ("3000", "2000", "sl"),
        ("3000", "dva tisoč", "sl"),
        ("20000", "20", "ga"),
        ("20000", "fiche", "ga"),
        ("1,5", "1,7", "pl"),
        ("1,5", "1,7", "ru"),
        ("007", "0 0 7", "yo"),
        ("$5", "£5", "en"),
        ("50%", "50", "fr"),
        ("we're", "were", "en"),
        ("21", "twenty one", "yo"),
    ],
)
def test_real_differences_count(one, other, language):
    assert comparable_words(one, language) != comparable_words(other, language)


@pytest.mark.parametrize(
    ("figure", "language"),
    [("25", "tl"), ("25", "nb"), ("25", "tw"), ("3,5", "de"), ("2999", "sl")],
)
def test_a_number_scores_as_the_words_that_a_voice_is_given(figure, language):
    spoken = Normalizer()(figure, language).spoken
    assert not any(map(str.isdigit, spoken))
    assert comparable_words(figure, language) == comparable_words(spoken, language)


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_tone_marks_stay_in_their_word(form):
    words = comparable_words(unicodedata.normalize(form, "Ọ̀yọ́, ẹ káàárọ̀!"), "yo")
    assert words == unicodedata.normalize("NFC", "ọ̀yọ́ ẹ káàárọ̀").split()


@given(
    st.text() | st.text("0019٣.,:$%-s "),
    st.sampled_from([None, "yo", "fr", "ar", "am", "zh", "ru"]),
)
def test_any_text_gives_plain_words(text, language):
    assert all(word.split() == [word] for word in comparable_words(text, language))


def test_a_very_long_number_is_read_digit_by_digit():
    assert comparable_words("7" * 5000) == ["seven"] * 5000


def test_the_rate_is_over_the_whole_corpus():
    references = ["One two three four five six.", "Go home", ""]
    assert word_error_rate(references, ["1 2 3 4 5 6", "", "oh"]) == 3 / 8
    assert word_error_rate(["你好世界"], ["你好，世间"], "zh") == 1 / 4
    assert word_error_rate([""], [""]) == 0


@pytest.mark.parametrize(("references", "hypotheses"), [(["a"], []), ([], []), ("ab", "ab")])
def test_unpaired_texts_are_refused(references, hypotheses):
    with pytest.raises(InvalidRequestError, match="references"):
        word_error_rate(references, hypotheses)
