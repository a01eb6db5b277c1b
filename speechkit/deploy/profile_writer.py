"""The profile that goes beside an Orpheus model, whose name an endpoint does not see."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.files import read_config
from speechkit.models.checkpoints.profile_file import PROFILE_FILE
from speechkit.models.orpheus.identify import hub_id, identify
from speechkit.models.orpheus.profile import read_profile, shipped
from speechkit.models.whisper import profile as whisper


@dataclass(frozen=True)
class NewProfile:
    content: bytes
    note: str


def new_profile(name: str, folder: Path) -> NewProfile | None:
    """Makes a profile from the card and config in `folder`, or checks the one that is there."""
    if _model_type(folder) == "whisper":
        return _for_whisper(name, folder)
    if (folder / PROFILE_FILE).is_file():
        read_profile(folder / PROFILE_FILE, f"{name}/{PROFILE_FILE}")
        return None
    if _model_type(folder) != "llama":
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


def _for_whisper(name: str, folder: Path) -> NewProfile | None:
    """An endpoint does not know its model's name, by which a published Whisper is told."""
    if (folder / PROFILE_FILE).is_file():
        whisper.read_profile(folder / PROFILE_FILE, f"{name}/{PROFILE_FILE}")
    elif base := whisper.published_as(name):
        content = json.dumps({"extends": base}).encode() + b"\n"
        return NewProfile(content, f"{PROFILE_FILE} gives the model the profile {base}.")
    return None


def _model_type(folder: Path) -> object:
    with suppress(SetupError):  # The handler will say what is wrong with the config.
        return read_config(folder).get("model_type")
    return None
