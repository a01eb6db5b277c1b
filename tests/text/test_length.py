import string
import sys

import pytest

from speechkit.text.length import character_weights, is_speakable, spoken_length


def test_plain_text_weighs_its_length():
    text = string.ascii_letters + " \t\n.,;:!?'\"()-<smile>"
    assert spoken_length(text) == len(text)


@pytest.mark.parametrize(
    ("texts", "weight"),
    [
        ([""], 0),
        ("ɗƙд“", 1),
        (["é", "e\u0301", "ẹ", "ب", "ש", "क", "ก"], 1.5),
        ("中あカ한ሰ", 3),
        ("7٧७", 5),
        ("%$₦&😀", 7),
        (["<laugh>", "<sigh>", "<chuckle>"], 18),
    ],
)
def test_weights(texts, weight):
    assert {text: spoken_length(text) for text in texts} == dict.fromkeys(texts, weight)


def test_no_code_point_weighs_under_a_half():
    assert character_weights("".join(map(chr, range(sys.maxunicode + 1)))).min() == 0.5


def test_speakable_text_has_a_letter_digit_or_tag():
    assert all(map(is_speakable, ["a", "…7", "<sigh>", "中"]))
    assert not any(map(is_speakable, ["", " ", "?!…", "_", "\u0301", "😀"]))
