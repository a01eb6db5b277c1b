import pytest

from speechkit.text.numbers import with_currencies_after


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("It cost $25, or £1.", "It cost 25 dollars, or 1 pound."),
        ("$2.50 (not $0.01)", "2 dollars 50 cents (not 1 cent)"),
        ("We raised $5 million today.", "We raised 5 million dollars today."),
        ("₦1.5 billion!", "1.5 billion naira!"),
        ("US$1,200each", "US 1200 dollars each"),
        ("No money, 1,200 words.", "No money, 1,200 words."),
    ],
)
def test_an_amount_is_reordered_and_its_sentence_keeps_its_shape(written, read):
    assert with_currencies_after(written) == read
