"""The file in which a model's owner says how it was trained. Each family reads its own keys."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from speechkit.core.errors import SetupError

PROFILE_FILE = "speechkit.json"
WHISPER_PROFILES = ("whisper", "sunbird-whisper")


def read_profile_json(file: Path, location: str) -> Any:
    """The file's value. An error names `location`."""
    try:
        return json.loads(file.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise SetupError(f"The profile {location} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"The profile {location} is not valid JSON: {error}.") from None


def is_for_whisper(setting: str) -> bool:
    """Whether SPEECHKIT_PROFILE is the recognizer's. Any other is Orpheus's, to use or refuse."""
    base = setting
    with suppress(SetupError):
        if isinstance(given := read_profile_json(Path(setting).expanduser(), setting), dict):
            base = str(given.get("extends", "whisper" if "language_tokens" in given else ""))
    return base.strip().lower() in WHISPER_PROFILES


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"it has {key!r} twice")
    return dict(pairs)
