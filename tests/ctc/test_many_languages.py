"""MMS's adapters and Omnilingual: what is downloaded, what is held, and what is routed to them."""

import asyncio
import json
import shutil
import threading
from itertools import groupby
from unittest.mock import patch

import pytest
import torch

from scripts.test_models.ctc import (
    ALPHABETS,
    OMNILINGUAL_TOKENS,
    omnilingual_model,
    write_sherpa_export,
)
from speechkit import SpeechKit
from speechkit.core.errors import SetupError, UnsupportedError
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.settings import Settings
from speechkit.core.warnings import Warnings
from speechkit.deploy.bundle import read_folder
from speechkit.deploy.plan import speaks_with_orpheus
from speechkit.models.checkpoints.source import Model
from speechkit.models.ctc import recognizer as ctc
from speechkit.models.ctc.checkpoint import CtcCheckpoint
from speechkit.models.ctc.loader import CTC
from speechkit.transcribe.transcriber import load_transcriber
from tests.ctc.parts import load, noise, recognize, theirs
from tests.deploy.mock_hub import mock_hub
from tests.helpers import STORY, eventually, wav16
from tests.serving import borrowing

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("own_cache")]

NAMES = {"en": "eng", "ha": "hau", "ig": "ibo", "pcm": "pcm", "sw": "swh", "yo": "yor"}
CLIP = noise(24000)


@pytest.fixture
def mms(tiny_ctc, tmp_path):
    return shutil.copytree(tiny_ctc("mms"), tmp_path / "mms")


@pytest.fixture
def published(monkeypatch, tmp_path):
    """Puts a folder on a mock of the Hub, as ada/model. Gives a list of the files downloaded."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache := tmp_path / "hub"))
    with mock_hub(monkeypatch, tmp_path) as hub:

        def publish(folder):
            hub.push("ada/model", {file.name: file.read_bytes() for file in folder.iterdir()})
            return lambda pattern: sorted(f.name for f in cache.glob(f"*/snapshots/*/{pattern}"))

        yield publish


def test_callers_in_six_languages_each_get_their_own_adapter(mms, monkeypatch):
    monkeypatch.setattr(ctc, "LOADED_ADAPTERS", 2)
    expected = {code: theirs(mms, [CLIP], name)[1][0] for code, name in NAMES.items()}
    assert len({*expected.values()}) == len(NAMES)
    with load(mms, asr_dtype="float32") as recognizer:
        heard = recognize(recognizer, [(CLIP, code) for code in [*NAMES] * 3])
        assert len(recognizer._heads) == 2
    assert [(each.language, each.text) for each in heard] == [*expected.items()] * 3


def test_only_the_adapters_in_use_are_downloaded_and_they_work_offline(mms, published, monkeypatch):
    downloaded = published(mms)
    assert CTC.languages(Model("ada/model")) == tuple(NAMES)
    assert downloaded("*.safetensors") == downloaded("*.bin") == []
    with load("ada/model") as recognizer:
        online = recognize(recognizer, [(CLIP, "yo"), (CLIP, "ha")])
    assert downloaded("adapter*") == ["adapter.hau.bin", "adapter.yor.safetensors"]
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with load("ada/model") as recognizer:
        assert recognizer.abilities.languages == ("en", "ha", "yo")
        assert recognize(recognizer, [(CLIP, "yo"), (CLIP, "ha")]) == online


def test_a_slow_download_holds_up_nobody_else_and_a_failed_one_is_tried_again(mms):
    release, read, asked = threading.Event(), CtcCheckpoint.head, []

    def slowly(checkpoint, code, trunk):
        asked.append(code)
        if asked == ["yo"]:
            release.wait(60)
            raise SetupError("Could not download.")
        return read(checkpoint, code, trunk)

    async def callers(recognizer):
        def hear(code):
            return asyncio.create_task(
                recognizer.recognize(CLIP, TranscribeOptions(code), Priority())
            )

        leaving, *waiting = (hear("yo") for _ in range(4))
        await asyncio.to_thread(eventually, lambda: asked)
        assert (await hear("ha")).text and not any(task.done() for task in waiting)
        leaving.cancel()
        release.set()
        failures = await asyncio.gather(*waiting, return_exceptions=True)
        assert {type(each) for each in failures} == {SetupError} and (await hear("yo")).text

    with patch.object(CtcCheckpoint, "head", slowly), load(mms) as recognizer:
        asyncio.run(callers(recognizer))
    assert asked == ["yo", "ha", "yo"]


def test_a_fine_tune_that_kept_every_vocabulary_has_only_its_own_language(mms):
    expected = theirs(mms, [CLIP])[1]
    for file in mms.glob("adapter.*"):
        file.unlink()
    with load(mms, asr_dtype="float32") as recognizer:
        (heard,) = recognize(recognizer, [(CLIP, None)])
    assert recognizer.abilities.languages == ("en",) and [heard.text] == expected


def test_an_adapter_of_another_model_is_refused(mms):
    torch.save({"lm_head.weight": torch.zeros(8, 32)}, mms / "adapter.hau.bin")
    with load(mms) as recognizer, pytest.raises(SetupError, match=r"hau\.bin does not fit"):
        recognize(recognizer, [(CLIP, "ha")])


def test_as_the_default_it_needs_a_language(mms, spoken):
    audio = wav16(spoken(STORY[0]))
    with SpeechKit(asr_model=str(mms), tts_engine="none") as kit:
        kit.warm_up()
        for language in (None, "yo,ha"):
            with pytest.raises(UnsupportedError, match=r"each of 6 languages.*Give one language"):
                kit.transcribe(audio, language=language)
        with pytest.raises(UnsupportedError, match="has no French"):
            kit.transcribe(audio, language="fr")
        with borrowing(kit, asr_languages="Hausa") as hausa:
            heard = hausa.transcribe(audio)
    assert heard.language == "ha" and {*heard.text} <= {*ALPHABETS["hau"], " "}


def test_beside_whisper_it_takes_other_languages_and_leaves_english(mms, cpu_kit, spoken):
    vocabularies = json.loads((file := mms / "vocab.json").read_text())
    for name in ["lat", *(f"a{b}{c}" for b in "abcd" for c in "abcdefghijklmnopqrstuvwxyz")]:
        vocabularies[name] = vocabularies["hau"]
        (mms / f"adapter.{name}.bin").symlink_to("adapter.hau.bin")
    file.write_text(json.dumps(vocabularies))
    audio = wav16(spoken(STORY[0]))

    async def routes(options):
        with kit.runtime.lease() as models:
            transcriber = await load_transcriber(models, kit.settings, options)
            return {*transcriber.chosen.specialists}, transcriber._router(options, Warnings())

    with borrowing(cpu_kit, models={"mms": str(mms)}) as kit:
        for language in (None, "en", "en,ig"):
            assert kit.transcribe(audio, language=language).text == STORY[0]
        for language, name in (("Igbo", "ibo"), ("Pidgin", "pcm"), ("swh", "swh")):
            text = kit.transcribe(audio, language=language).text
            assert text and {*text} <= {*ALPHABETS[name], " "}
        # Only what Whisper can detect is looked up, and Latin is no likelier for its adapter.
        specialists, router = kit.bridge.call(routes(TranscribeOptions()))
        assert specialists == {"yo", "ha", "sw", "la"} and router.preferred == []
        assert kit.bridge.call(router.route("yo")).recognizer.abilities.name == "CTC"
        specialists, router = kit.bridge.call(routes(TranscribeOptions("en,Igbo")))
        assert specialists == {"ig"} and router.allowed == ["en", "ig"]
        kit.runtime.catalog._engines.popitem()[1].close()


@pytest.fixture(scope="module")
def omnilingual(tmp_path_factory):
    """A folder with one model in both published forms, and its text of CLIP by its makers' rule."""
    folder, model = tmp_path_factory.mktemp("omnilingual"), omnilingual_model()
    write_sherpa_export(folder / "sherpa", model, OMNILINGUAL_TOKENS)
    model.eval().save_pretrained(converted := folder / "converted")
    ids = {token: index for index, token in enumerate(OMNILINGUAL_TOKENS)}
    (converted / "vocab.json").write_text(json.dumps(ids))
    tokenizer = {"pad_token": "<s>", "word_delimiter_token": "▁"}
    (converted / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    samples = torch.nn.functional.layer_norm(torch.tensor(CLIP), CLIP.shape)
    labels = model(samples[None]).logits[0].argmax(1).tolist()
    return folder, "".join(OMNILINGUAL_TOKENS[label] for label, _ in groupby(labels) if label)


@pytest.mark.parametrize("form", ["sherpa", "converted"])
def test_omnilingual_loads_from_the_hub_and_takes_any_language(omnilingual, published, form):
    folder, expected = omnilingual
    published(folder / form)
    assert {*NAMES} <= {*CTC.languages(Model("ada/model"))}
    with load("ada/model", asr_dtype="float32") as recognizer:
        plain, given = recognize(recognizer, [(CLIP, None), (CLIP, "ja")])
    assert plain.text == given.text == expected and recognizer.abilities.languages is None
    assert (plain.language, given.language) == (None, "ja")
    assert plain.segments[-1].end == pytest.approx(len(CLIP) / 16000, abs=0.05)


def test_another_of_sherpa_s_models_is_not_taken_for_omnilingual(omnilingual, tmp_path):
    folder = shutil.copytree(omnilingual[0] / "sherpa", tmp_path / "model")
    (folder / "model.onnx").rename(folder / "model.int8.onnx")
    with SpeechKit(models={"omni": str(folder)}) as kit:
        assert kit.abilities_for(language="yo").name == "CTC"
    (folder / "tokens.txt").write_text("<blk> 0\na 1\n")
    with SpeechKit(asr_model=str(folder)) as kit, pytest.raises(SetupError, match="not a model"):
        kit.abilities_for()


def test_a_deploy_takes_each_form_for_a_recognizer(omnilingual, mms):
    for folder in (omnilingual[0] / "sherpa", mms):
        contents = read_folder(folder)
        assert contents.has_recognizer and not speaks_with_orpheus(contents, {})


def test_added_tokens_are_downloaded_with_the_vocabulary(mms, published):
    downloaded = published(mms)
    CtcCheckpoint(Model("ada/model"))
    assert downloaded("added_tokens.json")


def test_the_log_names_the_cpu_for_an_export_on_a_gpu_machine(omnilingual, monkeypatch):
    monkeypatch.setattr("speechkit.models.ctc.loader.device_name", lambda: "H100")
    models = (Model(str(omnilingual[0] / form)) for form in ("sherpa", "converted"))
    assert [CTC.device(model, Settings()) for model in models] == ["CPU", "H100"]


def test_beside_whisper_an_adapter_s_nonsense_is_unreliable(mms, cpu_kit, spoken):
    """Its weights are random. With English alone, it gets the English that Whisper detects."""
    for file in mms.glob("adapter.*"):
        file.unlink()
    audio = wav16(spoken(STORY[0]))
    with borrowing(cpu_kit, models={"mms": str(mms)}) as kit:
        for language in (None, "en"):
            heard = kit.transcribe(audio, language=language)
            assert {*heard.text} <= {*ALPHABETS["eng"], " "}
            assert {each.is_unreliable for each in heard.segments} == {True}
            assert any("probably nonsense" in each for each in heard.warnings)
        kit.runtime.catalog._engines.popitem()[1].close()
