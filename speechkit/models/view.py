"""A checkpoint's folder as an engine should see it. The user's own files are never changed."""

import hashlib
import json
from collections.abc import Mapping, Set
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import platformdirs

from speechkit.core.errors import SetupError, describe


def view_of(folder: Path, hidden: Set[str], rewritten: Mapping[str, Any]) -> Path:
    """The folder without its `hidden` files, and with other JSON in the `rewritten` ones.

    The same request gives the same path, since vLLM's compile cache is keyed by it.
    """
    if not hidden and not rewritten:
        return folder
    folder = folder.resolve()
    linked = sorted({file.name for file in folder.iterdir()} - hidden - rewritten.keys())
    identity = json.dumps([str(folder), linked, rewritten], sort_keys=True)
    views = platformdirs.user_cache_path("speechkit") / "views"
    view = views / hashlib.sha256(identity.encode()).hexdigest()[:32]
    if view.is_dir():
        return view
    try:
        views.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=views) as scratch:
            (staged := Path(scratch, "view")).mkdir()
            for name in linked:
                (staged / name).symlink_to(folder / name)
            for name, content in rewritten.items():
                (staged / name).write_text(json.dumps(content, indent=1))
            staged.rename(view)
    except OSError as error:
        if not view.is_dir():  # Else another process made it first.
            raise SetupError(
                f"Cannot write to {views}: {describe(error)}. XDG_CACHE_HOME moves that folder."
            ) from error
    return view
