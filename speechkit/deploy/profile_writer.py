"""The profile that goes beside an Orpheus model, whose name an endpoint does not see."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.files import read_config
from speechkit.models.orpheus.identify import hub_id, identify
from speechkit.models.orpheus.profile import PROFILE_FILE, read_profile, shipped


@dataclass(frozen=True)
class NewProfile:
    content: bytes
    note: str


def new_profile(name: str, folder: Path) -> NewProfile | None:
    """Makes a profile from the card and config in `folder`, or checks the one that is there."""
    if (folder / PROFILE_FILE).is_file():
        read_profile(folder / PROFILE_FILE, f"{name}/{PROFILE_FILE}")
        return None
    if not _is_llama(folder):
        return None
    base, is_own = identify(name, folder)
    profile: dict[str, object] = {"extends": base}
    inherited = shipped(base).models if is_own else ()
    ids = [*inherited, *filter(None, [hub_id(name)])]
    if len({*map(str.lower, ids)}) > len(inherited):
        profile["models"] = ids
    note = f"{PROFILE_FILE} gives the model the profile {base}."
    if not is_own:
        profile["voices"] = {}
        note = (
            f"{PROFILE_FILE} gives the model the prompt of the profile {base}, and no voices, so "
            "it takes any name. Edit it as docs/checkpoints.md shows, and deploy again."
        )
    return NewProfile(json.dumps(profile, indent=2).encode() + b"\n", note)


def _is_llama(folder: Path) -> bool:
    with suppress(SetupError):  # The handler will say what is wrong with the config.
        return read_config(folder).get("model_type") == "llama"
    return False
