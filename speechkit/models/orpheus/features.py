"""Cloning features: a `torch.save`d list of `{"text_ids": tensor, "audio_codes": list}`.

Clients store them and send them back, so they are untrusted and never reach `torch.load`.
"""

import io
import math
from collections.abc import Iterable, Sequence
from itertools import cycle, repeat

from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.option_values import VoicePair
from speechkit.models.checkpoints.plain_pickle import (
    Budget,
    BudgetError,
    DamagedError,
    ForeignError,
)
from speechkit.models.checkpoints.torch_archive import Tensor, read_archive
from speechkit.models.orpheus.vocabulary import BEGIN_OF_TEXT, FRAME_TOKENS, slot_ids

_PARAM = "cloning_features"
_TEXT_IDS = range(BEGIN_OF_TEXT + 1)  # Older handlers may have stored BEGIN_OF_TEXT itself.
_SLOT_IDS = tuple(slot_ids(slot) for slot in range(FRAME_TOKENS))


def write_features(pairs: Sequence[VoicePair]) -> bytes:
    """Features in the legacy handler's shape, so that a deployment can roll back to it."""
    import torch

    saved = [
        {
            "text_ids": torch.tensor([pair.text_ids], dtype=torch.int64),
            "audio_codes": [int(code) for code in pair.audio_codes],
        }
        for pair in pairs
    ]
    buffer = io.BytesIO()
    torch.save(saved, buffer)
    return buffer.getvalue()


def read_features(data: bytes, max_bytes: int) -> tuple[VoicePair, ...]:
    """The pairs as stored, with any repeated frames and partial last frame.

    `max_bytes` caps the data both packed and unpacked, where an id counts for 8 bytes.
    """
    try:
        if len(data) > max_bytes:
            raise BudgetError
        return _read_pairs(read_archive(data, max_bytes), Budget(max_bytes))
    except BudgetError as error:
        raise LimitError(
            f"The cloning features exceed the limit of {max_bytes:,} bytes, packed or unpacked.",
            param=_PARAM,
        ) from error
    except DamagedError as error:
        raise _invalid("The cloning features are damaged; enrol again.") from error
    except ForeignError as error:
        raise _invalid(
            "These are not cloning features. Send the cloning_features that enrollment returned."
        ) from error


def _read_pairs(saved: object, budget: Budget) -> tuple[VoicePair, ...]:
    if not isinstance(saved, list | tuple):
        raise ForeignError
    if not saved:
        raise _invalid("The cloning features hold no recordings; enrol again.")
    return tuple(_read_pair(entry, number, budget) for number, entry in enumerate(saved, 1))


def _read_pair(entry: object, number: int, budget: Budget) -> VoicePair:
    if not isinstance(entry, dict):
        raise ForeignError
    text, audio = (_flatten(entry.get(key), budget) for key in ("text_ids", "audio_codes"))
    where = f"Pair {number} of the cloning features"
    pair = VoicePair(
        _checked(text, repeat(_TEXT_IDS), where, "text_ids"),
        _checked(audio, cycle(_SLOT_IDS), where, "audio_codes"),
    )
    if len(pair.audio_codes) < FRAME_TOKENS:
        raise _invalid(f"{where} holds no whole frame of audio; enrol again.")
    return pair


def _flatten(values: object, budget: Budget) -> Sequence[object]:
    if isinstance(values, Tensor):
        budget.spend(count := math.prod(values.shape))
        return values.read(values.storage.raw).ravel().tolist() if count else []
    if not isinstance(values, list | tuple):
        raise ForeignError
    budget.spend(len(values))  # One stored list can be used by any number of pairs.
    return values


def _checked(
    values: Sequence[object], ranges: Iterable[range], where: str, field: str
) -> tuple[int, ...]:
    ids = []
    for index, (value, allowed) in enumerate(zip(values, ranges, strict=False)):
        if type(value) is not int or value not in allowed:
            shown = value if isinstance(value, int | float) else f"a {type(value).__name__}"
            raise _invalid(
                f"{where} has {shown} at {field}[{index}], "
                f"which must be an integer from {allowed[0]} to {allowed[-1]}."
            )
        ids.append(value)
    return tuple(ids)


def _invalid(message: str) -> InvalidRequestError:
    return InvalidRequestError(message, param=_PARAM)
