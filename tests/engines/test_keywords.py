"""Keywords change the spelling of what was said, and nothing else."""

import pytest

from speechkit.text.keywords import check_keywords
from speechkit.text.scoring import comparable_words
from tests.helpers import STORY, silence, wav16


@pytest.mark.parametrize(
    ("plain", "biased", "said", "unsaid"),
    [
        ("I met Catherine.", "I met Kathryn.", {"Kathryn"}, set()),
        ("Ask a day bio now.", "Ask Adébáyọ̀ now.", {"Adébáyọ̀"}, set()),
        ("I met him.", "I met him. Kathryn.", set(), {"Kathryn"}),
        ("I met Bob.", "I met Kathryn.", set(), {"Kathryn"}),
        ("", "Kathryn, Adébáyọ̀.", set(), {"Kathryn", "Adébáyọ̀"}),
        ("Catherine came. Good.", "Kathryn came. Good. Kathryn.", set(), {"Kathryn"}),
        ("I met Kathryn.", "I met Kathryn.", set(), set()),
    ],
)
def test_a_keyword_stands_only_in_the_place_of_words_like_it(plain, biased, said, unsaid):
    assert check_keywords(["Kathryn", "Adébáyọ̀"], plain, biased) == (said, unsaid)


@pytest.mark.slow
def test_every_window_is_biased_even_by_a_long_list(whisper_kit, spoken):
    name = spoken("My name is Catherine.")
    others = [f"{a}{b}orough" for a in "BDFGHJLMPRSTW" for b in ("arnb", "ilb", "oxb", "ulmb")]
    audio = wav16(name, silence(40), name)
    assert "Kathryn" not in whisper_kit.transcribe(audio, language="en").text
    heard = whisper_kit.transcribe(audio, language="en", keywords=[*others, "Kathryn", *others])
    assert (heard.text.count("Kathryn"), heard.warnings) == (2, [])


@pytest.mark.slow
def test_keywords_that_nobody_says_change_nothing(cpu_kit, spoken):
    audio = wav16(spoken(STORY[0]), silence(4), spoken("Hmm."), silence(4), spoken(STORY[1]))
    keywords = ["Okonkwo", "Abeokuta", "Kubernetes", "<|endoftext|>"]
    texts = (cpu_kit.transcribe(audio, language="en", keywords=k).text for k in ([], keywords))
    plain, biased = map(comparable_words, texts)
    assert biased == plain
