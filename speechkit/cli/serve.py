"""speechkit serve"""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from speechkit.cli.flags import ASR_FLAGS, TTS_FLAGS, Values, with_flags
from speechkit.core.settings import MOUNTED_REPOSITORY, Settings
from speechkit.runtime.repository import settings_for_repository


@with_flags(settings=TTS_FLAGS + ASR_FLAGS)
def serve(
    repository: Annotated[
        str | None, Argument(help="A model folder or Hub id, recognised by its contents.")
    ] = None,
    host: Annotated[str, Option(envvar=["SPEECHKIT_HOST", "INTERFACE"])] = "127.0.0.1",
    port: Annotated[int, Option(envvar=["SPEECHKIT_PORT", "PORT"])] = 8000,
    *,
    settings: Values,
) -> None:
    """Serve Hugging Face, OpenAI and legacy clients, and a playground."""
    from speechkit.server import run  # FastAPI would slow the start of the other commands.
    from speechkit.server.logs import start_logging

    start_logging(given := Settings.load(**settings), owns_process=True)
    chosen = settings_for_repository(repository or default_repository(), given)
    run.serve(chosen, host, port)


def default_repository() -> str:
    """The model's folder or id, found as hfendpoints finds it."""
    mounted = MOUNTED_REPOSITORY if Path(MOUNTED_REPOSITORY).is_dir() else ""
    return os.environ.get("MODEL_ID") or os.environ.get("HF_MODEL") or mounted
