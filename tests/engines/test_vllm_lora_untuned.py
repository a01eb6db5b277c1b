"""Adapters without the tuned path, and one whose files go after the engine has started."""

import shutil

import pytest

from speechkit import SpeechKit
from speechkit.core.errors import EngineError
from speechkit.models.lora.adapter import read_adapter
from speechkit.models.lora.restate import restated
from speechkit.models.orpheus.prompts import build_prompt
from tests.adapters import folders
from tests.saved_models import greedy_tokens

pytestmark = [pytest.mark.vllm, pytest.mark.full]


def test_an_adapter_that_has_gone_spares_the_untuned_engine(
    orpheus_settings, orpheus_adapters, text_encoder, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    models = folders(orpheus_adapters)
    with SpeechKit(**orpheus_settings, models=models, tuned=False, asr_engine="none") as kit:
        kit.bridge.call(kit.runtime.catalog.default_engine("tts").get())
        shutil.rmtree(restated(read_adapter("ben", str(models["ben"])).updates))
        with pytest.raises(EngineError, match="ben: vLLM could not load the adapter"):
            kit.speak("Hi", model="ben")
        prompt = build_prompt(text_encoder("Hi"), None)
        said = kit.speak("Hi", model="ada", temperature=0).token_ids
        assert list(said) == greedy_tokens(orpheus_adapters["ada"].merged(), prompt)
