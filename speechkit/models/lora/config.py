"""An adapter's adapter_config.json: what it asks for, and whether that is plain LoRA."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, FiniteFloat, PositiveInt, ValidationError

from speechkit.core.errors import SetupError

T = TypeVar("T")

UNSERVABLE = {
    "modules_to_save": "it retrains whole layers",
    "trainable_token_indices": "it retrains the embeddings of some tokens",
    "use_dora": "it is DoRA, which also rescales the base weights",
    "bias": "it retrains biases",
    "lora_bias": "it has biases of its own",
    "layer_replication": "it repeats layers of the base model",
    "alora_invocation_tokens": "it is Activated LoRA, which applies only after certain tokens",
    "use_qalora": "it is QALoRA, which pools its inputs",
    "target_parameters": "it adapts parameters rather than layers",
}
HARMLESS = {
    "auto_mapping", "ensure_weight_tying", "eva_config", "fan_in_fan_out", "inference_mode",
    "layers_pattern", "lora_dropout", "megatron_config", "megatron_core", "peft_type",
    "peft_version", "qalora_group_size", "runtime_config", "task_type", "init_lora_weights",
    "loftq_config", "corda_config", "merge_weights",
}  # fmt: skip
"""Settings that do not change what saved weights mean. Any other may be a new variant."""
PLAIN_INITS = (True, False, None, "gaussian", "eva", "orthogonal")
"""Initializations that leave the base model's weights alone, unlike PiSSA, OLoRA and LoftQ."""


class UnservableError(SetupError):
    """A sound adapter cannot be applied. The message is the reason, without name or advice."""


class LoraConfig(BaseModel, frozen=True):
    """The settings that are heeded. Modules are named as PEFT names them."""

    r: PositiveInt
    lora_alpha: FiniteFloat
    use_rslora: bool | None = None
    rank_pattern: dict[re.Pattern[str], PositiveInt] | None = None
    alpha_pattern: dict[re.Pattern[str], FiniteFloat] | None = None
    target_modules: list[str] | re.Pattern[str] | None = None
    exclude_modules: list[str] | re.Pattern[str] | None = None
    layers_to_transform: list[int] | int | None = None
    base_model_name_or_path: str | None = None
    revision: str | None = None

    def rank(self, module: str) -> int:
        return _by_pattern(self.rank_pattern, module, self.r)

    def scale(self, module: str) -> float:
        rank, alpha = self.rank(module), _by_pattern(self.alpha_pattern, module, self.lora_alpha)
        return alpha / (math.sqrt(rank) if self.use_rslora else rank)

    def surely_targets(self, module: str) -> bool:
        """Whether training would have adapted it, had the base model had it."""
        is_chosen = _names(self.target_modules, module) and not _names(self.exclude_modules, module)
        return is_chosen and self.layers_to_transform in (None, [])


def read_lora_config(saved: Mapping[str, Any]) -> LoraConfig:
    if (kind := saved.get("peft_type", "LORA")) != "LORA":
        raise UnservableError(f"its peft_type is {kind}, and only LORA can be applied")
    if (init := saved.get("init_lora_weights")) not in PLAIN_INITS:
        raise UnservableError(
            f"it was trained on base weights that init_lora_weights={json.dumps(init)} had changed"
        )
    for key, value in saved.items():
        if value and value != "none" and key not in {*HARMLESS, *LoraConfig.model_fields}:
            reason = UNSERVABLE.get(key, "it has a setting that plain LoRA lacks")
            raise UnservableError(f"{reason} ({key} is {json.dumps(value):.80})")
    try:
        return LoraConfig.model_validate(saved)
    except ValidationError as error:
        fault = error.errors()[0]
        raise SetupError(
            f"its adapter_config.json has no valid {fault['loc'][0]} ({fault['msg']})"
        ) from None


def _by_pattern(values: Mapping[re.Pattern[str], T] | None, module: str, default: T) -> T:
    """The value of the first pattern that matches the name from one of its parts to its end."""
    parts = module.split(".")
    endings = [".".join(parts[start:]) for start in range(len(parts))]
    for pattern, value in (values or {}).items():
        # A pattern that is anchored can match only the whole name.
        if any(map(pattern.fullmatch, endings[:1] if pattern.pattern[:1] == "^" else endings)):
            return value
    return default


def _names(choice: list[str] | re.Pattern[str] | None, module: str) -> bool:
    if isinstance(choice, re.Pattern):
        return bool(choice.fullmatch(module))
    return any(f".{module}".endswith(f".{name}") for name in choice or ())
