"""The word error rates that docs/transcribing.md states, on human speech."""

import re

import pytest

from scripts.accuracy import wer
from tests.helpers import ROOT

pytestmark = pytest.mark.slow

LEEWAY_WORDS = 3
"""The page says that another processor can move a figure by this much."""


@pytest.fixture(scope="module")
def corpus(corpora):
    return wer.read_corpus(corpora / "speech")


def assert_is_as_documented(rates, engine, texts):
    """CTranslate2 has a row for each kind of processor, and any of them may apply."""
    table = (ROOT / "docs/transcribing.md").read_text().partition("| Engine | WER, each clip")[2]
    rows = [row for row in table.partition("\n\n")[0].splitlines() if engine in row]
    documented = [[float(cell) for cell in re.findall(r"\| ([\d.]+) (?=\|)", row)] for row in rows]
    leeway = 100 * (LEEWAY_WORDS + 0.5) / sum(len(text.split()) for text in texts)
    assert any(rates == pytest.approx(row, abs=leeway) for row in documented), (rates, documented)


@pytest.mark.parametrize(
    ("kit", "engine"),
    [
        ("cpu_kit", "CTranslate2"),
        pytest.param("vllm_whisper_kit", "vLLM", marks=[pytest.mark.vllm, pytest.mark.full]),
    ],
)
def test_clips_and_long_files_have_the_documented_error_rates(kit, engine, corpus, request):
    alone, joined = wer.measure(request.getfixturevalue(kit), *corpus)
    assert_is_as_documented([alone, *joined], engine, corpus[1])


@pytest.mark.full
def test_transformers_has_the_documented_error_rate(corpus):
    clips, texts = corpus
    rate = wer.percent(texts, wer.transformers_texts("openai/whisper-base", clips))
    assert_is_as_documented([rate], "transformers", texts)
