import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechkit.speak.phrases import LONGEST_PHRASE, PhraseCutter, without_markdown


def cut(pieces):
    cutter = PhraseCutter()
    return [phrase for piece in pieces for phrase in cutter.push(piece)] + cutter.flush()


@pytest.mark.parametrize(
    "phrases",
    [
        ["Well,", " it is late, I think.", " Go home."],
        ["Dr. Ada paid 1,500.50 at example.com today.", " Good!"],
        ["Ọ̀rẹ́ mi,", " ẹ káàárọ̀."],
        ["See https://a.example/b?c=d,e now."],
        ["你好，", "今天很好。", "再见"],
        ["Two things:", "\n1. Bread", "\n2. Fish"],
    ],
)
def test_a_clause_and_then_sentences_however_the_text_arrives(phrases):
    text = "".join(phrases)
    assert cut([text]) == cut(text) == phrases


@given(
    st.lists(st.text("ab .,!?\n1é。\x1c", max_size=30) | st.just("x" * 250) | st.just(" " * 700))
)
def test_nothing_is_lost(pieces):
    assert "".join(cut(pieces)) == "".join(pieces)


def test_text_without_punctuation_does_not_wait_for_ever():
    assert max(map(len, cut(["word "] * 500))) <= LONGEST_PHRASE


def test_markdown_is_not_spoken_but_arithmetic_is():
    assert without_markdown("## A\n- **b** *c* `d` 2*3, 2 * 3, C#") == "A\nb c d 2*3, 2 * 3, C#"
    assert without_markdown("[the docs](https://a.example) _a_ b_c_d") == "the docs a b_c_d"
