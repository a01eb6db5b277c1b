"""The lines of docs/african-languages.md for CTC models, with tiny stand-ins under their ids."""

import pytest

from scripts.test_models.ctc import (
    OMNILINGUAL_TOKENS,
    omnilingual_model,
    write_ctc,
    write_sherpa_export,
)
from speechkit import SpeechKit
from speechkit.core.options import TranscribeOptions
from speechkit.text.recommended import LANGUAGES, MMS, OMNILINGUAL
from tests.helpers import REFERENCE


@pytest.mark.slow
@pytest.mark.parametrize("recommended", [MMS, OMNILINGUAL], ids=lambda each: each.listed_as)
def test_the_line_serves_every_language(recommended, own_cache, tmp_path, monkeypatch):
    if recommended is MMS:
        write_ctc(tmp_path / MMS.model, "mms")
    else:
        write_sherpa_export(tmp_path / OMNILINGUAL.model, omnilingual_model(), OMNILINGUAL_TOKENS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(*recommended.line.split("=", 1))
    with SpeechKit() as kit, kit.runtime.lease() as models:
        for code in LANGUAGES:
            chosen = kit.bridge.call(models.recognizer(TranscribeOptions(code)))
            assert chosen.name == recommended.listed_as
            assert kit.transcribe(REFERENCE / "hello.wav", language=code).language == code
