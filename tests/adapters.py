"""Real PEFT adapters for the tiny Orpheus and for Whisper-tiny, and their merges."""

import asyncio
import copy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest

from speechkit.core.tasks import gather_or_cancel

WHISPER = "openai/whisper-tiny"
LLAMA_LAYERS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
WHISPER_LAYERS = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]
DENSE = 8
"""Rows and columns with no more weights than this are the tiny Orpheus's counter and grammar."""


@dataclass(frozen=True)
class Made:
    folder: Path
    model: object
    """PEFT's own, with the adapter still apart."""

    def merged(self):
        return copy.deepcopy(self.model).merge_and_unload().eval()


@cache
def base_model(source):
    import transformers

    is_whisper = transformers.AutoConfig.from_pretrained(source).model_type == "whisper"
    kind = "WhisperForConditionalGeneration" if is_whisper else "LlamaForCausalLM"
    return getattr(transformers, kind).from_pretrained(source, dtype="float32").eval()


def make_adapter(base, folder, seed=0, strength=0.3, languages=(), saving=None, **config):
    """Each update is random, and `strength` times as large as its matrix."""
    import peft
    import torch

    config = {"r": 8, "lora_alpha": 16, "target_modules": ["q_proj", "v_proj"]} | config
    original = base_model(str(base))
    # The frozen weights are shared, not copied.
    shared = {id(p): torch.nn.Parameter(p.data, requires_grad=False) for p in original.parameters()}
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        model = peft.get_peft_model(copy.deepcopy(original, shared), peft.LoraConfig(**config))
        for layer in model.modules():
            if isinstance(layer, peft.tuners.lora.Linear):
                _randomise(layer, strength)
    model.save_pretrained(folder, **{"save_embedding_layers": False} | (saving or {}))
    if languages:
        (folder / "README.md").write_text(f"---\nlanguage: [{', '.join(languages)}]\n---\n")
    return Made(folder, model)


def merges(base, adapters):
    """Gives each adapter's merge by its name, and the base model for None."""
    return cache(lambda name: adapters[name].merged() if name else base_model(str(base)))


def folders(adapters):
    """A value for the setting `models`."""
    return {name: made.folder for name, made in adapters.items()}


def _randomise(layer, strength):
    weight = layer.base_layer.weight
    down, up = layer.lora_A["default"].weight, layer.lora_B["default"].weight
    rows, columns = (weight != 0).sum(1) > DENSE, (weight != 0).sum(0) > DENSE
    down.normal_().mul_(columns)
    up.normal_().mul_(rows[:, None])
    up.mul_(strength * weight[rows][:, columns].norm() / layer.get_delta_weight("default").norm())


@pytest.fixture(scope="session")
def orpheus_adapters(tiny_orpheus, tmp_path_factory):
    """`ada` is as Unsloth trains them. The others have what vLLM 0.19 would misread."""
    root = tmp_path_factory.mktemp("orpheus-adapters")
    recipes = {
        "ada": {"target_modules": LLAMA_LAYERS, "r": 16},
        "ben": {
            "use_rslora": True,
            "rank_pattern": {"v_proj": 12},
            "alpha_pattern": {r"layers\.0\.self_attn\.q_proj": 3},
            "saving": {"safe_serialization": False},
        },
        "cy": {"target_modules": ["up_proj", "o_proj"], "r": 2, "layers_to_transform": [0]},
    }
    return {
        name: make_adapter(tiny_orpheus, root / name, seed, **recipe)
        for seed, (name, recipe) in enumerate(recipes.items())
    }


@pytest.fixture(scope="session")
def whisper_adapters(tmp_path_factory):
    """`yoruba` is as PEFT's own example trains them, and `ears` leaves the decoder alone."""
    root = tmp_path_factory.mktemp("whisper-adapters")
    recipes = {
        "yoruba": {"languages": ["yo"], "r": 32, "strength": 0.36},
        "igbo": {
            "languages": ["ig"],
            "target_modules": WHISPER_LAYERS,
            "use_rslora": True,
            "alpha_pattern": {"fc2": 4},
            "strength": 0.2,
        },
        "ears": {"target_modules": r".*\.encoder\..*\.(k_proj|fc1)", "strength": 0.48},
    }
    return {
        name: make_adapter(WHISPER, root / name, seed, **recipe)
        for seed, (name, recipe) in enumerate(recipes.items())
    }


async def in_one_step(llm, jobs):
    """Runs jobs of one request each, once all wait in vLLM.

    Gives their results, and for each step the adapters of the requests that it reported on.
    """
    processor, steps = llm.output_processor, []
    process, send, sent = processor.process_outputs, llm.engine_core.add_request_async, []

    def noting(outputs, *arguments, **keywords):
        states = (processor.request_states.get(output.request_id) for output in outputs)
        steps.append([state.lora_name for state in states if state])
        return process(outputs, *arguments, **keywords)

    async def counting(request):
        await send(request)
        sent.append(request)
        if len(sent) == len(jobs):
            await llm.resume_generation()

    await llm.pause_generation(mode="keep", clear_cache=False)
    with (
        patch.object(processor, "process_outputs", noting),
        patch.object(llm.engine_core, "add_request_async", counting),
    ):
        async with asyncio.timeout(300):
            return await gather_or_cancel(jobs), [step for step in steps if step]
