"""Orpheus's adapters on a real vLLM engine, beside their merges on transformers."""

import random
from itertools import product

import pytest

from speechkit import EndpointHandler
from speechkit.core.options import Sampling
from speechkit.models.orpheus.prompts import build_prompt
from tests.adapters import folders, in_one_step, merges
from tests.saved_models import greedy_tokens

pytestmark = [pytest.mark.vllm, pytest.mark.compat(only=True)]

SLOTS = 3
TOKENS = 21
BLOCK = 128


@pytest.fixture(scope="module")
def llama(tiny_orpheus, orpheus_adapters):
    return merges(tiny_orpheus, orpheus_adapters)


@pytest.fixture(scope="module")
def handler(orpheus_settings, orpheus_adapters):
    """A repository that holds only an adapter, with more adapters than the engine has slots."""
    settings = orpheus_settings | {"tts_model": None, "asr_engine": "none"}
    settings["vllm_args"] = settings["vllm_args"] | {"max_loras": SLOTS}
    models = folders(orpheus_adapters)
    handler = EndpointHandler(str(models.pop("cy")), models=models, **settings)
    yield handler
    handler.close()


@pytest.fixture
def views(handler, orpheus_adapters):
    orpheus = handler.kit.runtime.catalog.loaded_synthesizer
    names = {None: None, "ada": "ada", "ben": "ben", "cy": str(orpheus_adapters["cy"].folder)}
    return {short: orpheus.adapted(name) for short, name in names.items()}


def test_adapters_share_a_batch_and_speak_as_their_merges(handler, views, llama):
    prompts = [build_prompt(list(range(start, start + 20)), None) for start in (30, 60)]
    jobs = [*product(prompts, views)]
    llm = views[None].engine.engine.llm
    said, steps = handler.kit.bridge.call(
        in_one_step(llm, [spoken_tokens(views[name], prompt) for prompt, name in jobs])
    )
    assert said == [greedy_tokens(llama(name), prompt, TOKENS) for prompt, name in jobs]
    assert len({tuple(tokens) for tokens in said}) == len(jobs)
    assert max(len({*step}) for step in steps) == SLOTS < len(views)


def test_a_cached_prefix_never_crosses_adapters(handler, views, llama, monkeypatch):
    prompt = build_prompt(random.Random(0).choices(range(256), k=2 * BLOCK + 10), None)
    llm, cached = views[None].engine.engine.llm, {}
    generate = llm.generate

    async def noting(prompt, params, request_id, **others):
        async for output in generate(prompt, params, request_id, **others):
            cached[request_id] = output.num_cached_tokens
            yield output

    monkeypatch.setattr(llm, "generate", noting)
    expected = {name: greedy_tokens(llama(name), prompt, TOKENS) for name in views}
    assert len({tuple(tokens) for tokens in expected.values()}) == len(views)
    for name in [*views, *views]:
        assert handler.kit.bridge.call(spoken_tokens(views[name], prompt)) == expected[name]
    assert [*cached.values()] == [0] * len(views) + [2 * BLOCK] * len(views)


def test_the_tuned_path_stays_on(handler, views):
    llm = views["ada"].engine.engine.llm
    assert handler.kit.bridge.call(llm.collective_rpc("speech_head_is_sliced")) == [True]
    assert llm.vllm_config.scheduler_config.scheduler_cls.endswith("FrameScheduler")


@pytest.mark.parametrize(
    ("asked", "name", "speaker"),
    [({}, "cy", ""), ({"model": "ben"}, "ben", ""), ({"voice": "ada"}, "ada", "ada: ")],
)
def test_a_request_reaches_its_adapter(asked, name, speaker, handler, llama, text_encoder):
    speech = handler.kit.speak("Hi", temperature=0, **asked)
    prompt = build_prompt(text_encoder(f"{speaker}Hi"), None)
    assert list(speech.token_ids) == greedy_tokens(llama(name), prompt)
    assert not speech.report.warnings


def test_the_handler_gives_an_adapter_no_name_of_its_own(handler):
    reply = handler({"inputs": "Hi", "parameters": {"model": "ben", "max_new_tokens": 14}})
    named = {"model": "ben", "voice": "Eniola", "max_new_tokens": 14}
    other = handler({"inputs": "Hi", "parameters": named})
    assert other["input_ids_len"] - reply["input_ids_len"] == len("Eniola: ")


def test_views_share_all_but_the_named_adapter_s_voice(views):
    base, ada = views[None], views["ada"]
    assert [*ada.abilities.by_name] == ["ada"]
    assert views["cy"].abilities.voices == ada.adapted(None).abilities.voices == ()
    assert ada.admission is base.admission and ada.codec is base.codec


async def spoken_tokens(view, prompt):
    source = view.engine.generate(prompt, Sampling(temperature=0, max_new_tokens=TOKENS), 0)
    return [token async for chunk in source for token in chunk]
