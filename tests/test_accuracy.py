"""The accuracy that docs/transcribing.md states, on human speech."""

import pytest

from scripts.accuracy import wer

pytestmark = [pytest.mark.slow, pytest.mark.full]


@pytest.fixture(scope="module")
def corpus(corpora):
    clips, texts = wer.read_corpus(corpora / "speech")
    heard = wer.transformers_texts("openai/whisper-base", clips)
    return clips, texts, wer.percent(texts, heard)


def test_we_hear_as_well_as_transformers_in_clips_and_in_long_files(whisper_kit, corpus):
    clips, texts, baseline = corpus
    alone, joined = wer.measure(whisper_kit, clips, texts)
    assert alone <= baseline + 1
    assert max(joined) <= alone + 1.5
