"""speechkit check"""

import secrets
from collections.abc import Iterator
from typing import Annotated
from urllib.parse import urlsplit

from huggingface_hub import get_token
from rich.table import Table
from typer import Argument, Exit, Option

from speechkit.check.comparison import compare, greedy_run
from speechkit.check.diagnosis import setup_notes
from speechkit.check.round_trips import STORE, RoundTripResult, check_server
from speechkit.cli.console import console, results_console
from speechkit.cli.flags import ASR_FLAGS, TTS_FLAGS, Values, with_flags
from speechkit.cli.serve import default_repository
from speechkit.core.errors import InvalidRequestError, SpeechKitError
from speechkit.core.protocols import VoiceEncoder
from speechkit.core.settings import ENDPOINT_DOMAIN, Settings
from speechkit.kit import SpeechKit
from speechkit.models.checkpoints.gguf_files import split_choice
from speechkit.models.checkpoints.source import Model
from speechkit.models.piper.loader import PIPER_NAME
from speechkit.runtime.repository import settings_for_repository


@with_flags(settings=TTS_FLAGS + ASR_FLAGS)
def check(
    url: Annotated[
        str | None, Argument(help="A server's URL, or a model to load here, as `serve` takes it.")
    ] = None,
    token: Annotated[
        str | None,
        Option(
            envvar="SPEECHKIT_API_KEY", help="For an Inference Endpoint, your Hub token by default."
        ),
    ] = None,
    *,
    settings: Values,
) -> None:
    """Tell whether a model and its hardware work."""
    if url is None or _is_model(url):
        results = _check_this_machine(Settings.load(**settings), url or default_repository())
        raise Exit(0 if _report(results) else 1)
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise InvalidRequestError(
            f"{url!r} is not an http or https URL, nor a model's folder, file or Hub id."
        )
    if token is None and parts.scheme == "https" and parts.hostname.endswith(ENDPOINT_DOMAIN):
        token = get_token()
    raise Exit(0 if run_check(url, token) else 1)


def run_check(url: str, token: str | None) -> bool:
    return _report(check_server(url, token))


def _is_model(text: str) -> bool:
    model, _ = split_choice(Model(text))
    is_name = model.is_on_hub or PIPER_NAME.fullmatch(text)
    return bool(is_name) or ("://" not in text and model.path.exists())


def _check_this_machine(settings: Settings, repository: str) -> Iterator[RoundTripResult]:
    from speechkit.server.run import in_background  # FastAPI would slow other commands' start.

    key = secrets.token_hex()
    try:
        settings = settings_for_repository(repository, settings)
        for note in setup_notes(settings):
            console.print(f"note: {note}")
        with SpeechKit(settings, api_key=key) as kit:
            kit.warm_up()
            with in_background(kit) as url:
                yield from check_server(url, key)
            if not isinstance(kit.runtime.catalog.loaded_synthesizer, VoiceEncoder):
                return
            runs = {settings.tuned: greedy_run(kit)}
        with SpeechKit(settings, tuned=not settings.tuned) as kit:  # In turn: two may not fit.
            kit.warm_up()
            runs[not settings.tuned] = greedy_run(kit)
        yield from compare(runs[True], runs[False])
    except SpeechKitError as error:
        yield RoundTripResult("Models").record(error)


def _report(source: Iterator[RoundTripResult]) -> bool:
    with console.status("Checking"):
        results = list(source)
    table = Table("Check", "Result", "WER", "First audio", "Real-time factor", box=None)
    for result in results:
        table.add_row(
            result.name,
            result.outcome,
            "-" if result.wer is None else f"{result.wer:.0%}",
            "-" if result.first_audio is None else f"{result.first_audio * 1000:,.0f} ms",
            "-" if result.real_time_factor is None else f"{result.real_time_factor:.2f}",
        )
    results_console.print(table)
    for result in results:
        for note in result.notes:
            results_console.print(f"{result.name}: {note}")
    for advice in dict.fromkeys(result.advice for result in results if result.advice):
        results_console.print(f"Diagnosis: {advice}", style="yellow")
    if any((result.real_time_factor or 0) > 1 for result in results):
        results_console.print("Speech is slower than real time, so a live stream would stall.")
    has_failed = any(result.outcome == "failed" for result in results)
    return not has_failed and any(r.outcome == "ok" and r.name != STORE for r in results)
