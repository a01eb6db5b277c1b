import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechkit.core.errors import InvalidRequestError
from speechkit.text.clean import clean_text, require_unicode

GREETING = "Ọ̀rẹ́ mi, ẹ káàárọ̀"
MARKS = "\u0300\u0301\u0323\u0327\u0344\u034f\u0f73"


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("underdot", ["\u0323", "\u0329"])
def test_every_encoding_of_yoruba_gives_one_string(form, underdot):
    typed = unicodedata.normalize("NFD", GREETING).replace("\u0323", underdot)
    assert clean_text(unicodedata.normalize(form, typed)) == unicodedata.normalize("NFC", GREETING)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("e\u0301\u0329 S\u0329", "\u1eb9\u0301 \u1e62"),
        ("o\u200b\u0329", "\u1ecd"),
        ("\ufeffco\u00adop\u2060er\u200bate", "cooperate"),
        ("a\u00a0b\u202fc\u3000d\u2028e\u2029f", "a b c d\ne\nf"),
    ],
)
def test_pasted_text_is_cleaned(typed, clean):
    assert clean_text(typed) == clean


@pytest.mark.parametrize("text", [" é\t b\r\n", "n\u0329", "می\u200cروم", "👩\u200d🔬", "ﬁ ²"])
def test_the_rest_stays(text):
    assert clean_text(text) == text


@given(st.text() | st.text("eoSné \u0329\u200b\u2000" + MARKS))
def test_cleaning_is_idempotent(text):
    assert clean_text(clean_text(text)) == clean_text(text)


@given(st.text(MARKS, min_size=32, max_size=80))
def test_long_runs_of_marks_get_plain_nfc(marks):
    assert clean_text("é" + marks) == unicodedata.normalize("NFC", "é" + marks)


def test_a_huge_run_of_marks_is_ordered():
    count = 200_000
    clean = clean_text("x" + "\u0301\u0323" * count)
    assert clean == "x" + "\u0323" * count + "\u0301" * count


def test_only_lone_surrogates_are_refused():
    require_unicode("😀 ẹ", "inputs")
    with pytest.raises(InvalidRequestError, match=r"^inputs .*U\+D83D, at position 2") as caught:
        require_unicode("a \ud83d", "inputs")
    assert caught.value.param == "inputs"


def test_colours_pasted_from_a_terminal_go():
    assert clean_text("\x1b[1;32mHello\x1b[0m [32m") == "Hello [32m"
