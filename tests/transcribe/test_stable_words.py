import pytest

from speechkit.core.transcript import Segment, TokenLogprob, Transcript
from speechkit.transcribe.live.stable_words import StableWords


def heard(text, language="en", **more):
    return Transcript([Segment(text, 0, 1)] if text else [], language, **more)


def deltas(*texts, **more):
    stable = StableWords()
    steps = [stable.offer(heard(text, **more)) for text in texts[:-1]]
    steps.append(stable.finish(heard(texts[-1], **more))[0])
    return ["".join(segment.text for segment in step) for step in steps]


def test_a_word_waits_for_a_second_hearing_and_for_words_after_it():
    given = deltas(
        "I would like two pay",
        "I would like to pay the electricity",
        "I would like to pay the electricity bill immediately",
        "I would like to pay the electricity bill, immediately.",
    )
    assert given == ["", "I would like", " to pay the electricity", " bill, immediately."]


@pytest.mark.parametrize(
    ("early", "last", "whole"),
    [
        ("Well, he said.", "Well he said, and left.", "Well, he said, and left."),
        ("He has twenty", "He has 20 cats.", "He has 20 cats."),
        ("It is 4, 5, 6", "It is 4-5-6-7-8.", "It is 4-5-6-7-8."),
        ("It is four five six", "It is 45678912.", "It is 45678912."),
        ("Send 555 123 to", "Send 555-123 to 4 people.", "Send 555 123 to 4 people."),
        ("Pay twenty-five dollars", "Pay $25 now.", "Pay $25 now."),
        ("It is a shop boy", "It is a shopboy there.", "It is a shop boy there."),
        ("So I, um", "So I think so.", "So I, um think so."),
        ("No, no", "No, no, no, no.", "No, no, no, no."),
        ("Good day", "", "Good day"),
        (
            "It is not like the roar of a lion, but like a sentence whose words were",
            "but like a sentence whose words wore growls.",
            "It is not like the roar of a lion, but like a sentence whose words were growls.",
        ),
        ("Ẹ káàárọ̀", "Ẹ káàárọ̀, ọ̀rẹ́ mi.", "Ẹ káàárọ̀, ọ̀rẹ́ mi."),
        ("我想去", "我想去北京。", "我想去北京。"),
    ],
)
def test_the_last_hearing_goes_on_from_what_was_given(early, last, whole):
    stable = StableWords()
    given = stable.offer(heard(early), "long pause")
    rest, warnings = stable.finish(heard(last))
    assert given and "".join(segment.text for segment in given + rest) == whole and not warnings


def test_a_doubtful_hearing_gives_nothing():
    text = "These words are the same each time, and go on for a good long while after that."
    assert deltas(text, text, text, confidence=0.2) == ["", "", text]
    assert [bool(each) for each in deltas(*[text] * 5, confidence=0.7)] == [0, 0, 0, 1, 1]
    assert deltas(*[text] * 5, may_lack_words=True) == deltas(*[text] * 5, confidence=0.7)


def test_words_that_were_passed_over_are_named_in_a_warning():
    stable = StableWords()
    stable.offer(heard("Then we went home for our dinner together"), "long pause")
    last = "The market had closed early that day. Then we went home for our dinner together."
    assert "market had closed" in stable.finish(heard(last))[1][0]


FIRST, SECOND = "The stillness was awful, creepy and uncomfortable.", "I am pleased that you came."


def having_given(text):
    stable = StableWords()
    assert stable.offer(heard(text), "long pause")
    return stable


def test_a_hearing_that_skips_the_given_words_gives_none():
    stable = having_given("The stillness was")
    assert not stable.offer(heard(SECOND), "long pause")
    (rest,), warnings = stable.finish(heard(f"{FIRST} {SECOND}"))
    assert (rest.text, warnings) == (f" awful, creepy and uncomfortable. {SECOND}", [])


def test_a_hearing_with_a_hole_is_no_witness_for_the_next():
    stable, text = StableWords(), "The stillness was. I am pleased"
    stable.offer(heard(text, finish_reason="length"))
    assert [bool(stable.offer(heard(text))) for _ in range(2)] == [False, True]


def test_a_last_hearing_that_skips_them_is_given_whole_with_a_warning():
    stable = having_given("However, due to the slow communication")
    (rest,), (warning,) = stable.finish(heard("Styles in the West could lag."))
    assert rest.text == "Styles in the West could lag." and "may be missing" in warning


@pytest.mark.parametrize(
    ("given", "doubts", "is_forgotten"),
    [
        (FIRST, {}, True),
        (FIRST, {"confidence": 0.7}, False),
        (FIRST, {"may_lack_words": True}, False),
        (FIRST, {"finish_reason": "length"}, False),
        ("The stillness was", {}, False),
        ("The stillness was awful, creepy", {}, False),
    ],
)
def test_audio_is_kept_while_it_may_hold_words_that_were_not_given(given, doubts, is_forgotten):
    stable = having_given(f"{given} {SECOND} {SECOND}")
    assert stable.forget(heard(FIRST, **doubts)) == is_forgotten


def test_each_token_s_score_goes_with_its_words():
    tokens = [" Good", " mor", "ning", ",", " my", " dearest", " friends", "."]
    scores = tuple(TokenLogprob(token.encode(), -1) for token in tokens)
    hearing = Transcript([Segment("".join(tokens).strip(), 0, 1, logprobs=scores)], "en")
    stable = StableWords()
    parts = [*stable.offer(hearing), *stable.offer(hearing), *stable.finish(hearing)[0]]
    assert len(parts) == 2
    for part in parts:
        assert b"".join(each.data for each in part.logprobs).decode().strip() == part.text.strip()
