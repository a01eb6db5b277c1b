"""What a task says when it will not pass on words that are known to be nonsense."""

from collections.abc import Sequence

from speechkit.core.errors import UnsupportedError
from speechkit.core.options import TranscribeOptions
from speechkit.core.settings import Settings, variable
from speechkit.core.transcript import Abilities, Segment, Transcript
from speechkit.text.languages import language_code, language_name
from speechkit.text.recommended import recognizer_advice
from speechkit.transcribe.abilities import serves_poorly

JOINED_PAUSE_SECONDS = 2.0
"""Speech with no longer a pause in it is named as one stretch."""
MOST_LISTED = 20


def require_served(
    options: TranscribeOptions, abilities: Abilities, settings: Settings, outcome: str
) -> None:
    """Refuses a request for one language alone, if the recognizer serves that poorly."""
    code = language_code(options.languages[0]) if len(options.languages) == 1 else None
    if code and serves_poorly(code, abilities, settings.asr_trusted_languages or ()):
        raise UnsupportedError(
            f"This model ({abilities.name}) gets most words of {language_name(code)} wrong, so "
            f"{outcome}. {recognizer_advice(code)} To go on all the same, add {code} to "
            f"{variable('asr_trusted_languages')}.",
            param="language",
        )


def unreliable_advice(segments: Sequence[Segment]) -> str:
    """What to set so that speech like this is understood, or is passed on as it is."""
    language = next(iter(Transcript([*segments]).languages), None)
    taken_for = f"It was written as {language_name(language)}. " if language else ""
    return (
        f"{taken_for}{recognizer_advice(language, is_guess=True)} If its words are good enough, "
        f"give its language, and add that to {variable('asr_trusted_languages')}."
    )


def unreliable_warning(segments: Sequence[Segment], outcome: str) -> str:
    """Says when these segments, which are in order, were spoken, and what became of them."""
    stretches: list[list[float]] = []
    for segment in segments:
        if stretches and segment.start - stretches[-1][1] <= JOINED_PAUSE_SECONDS:
            stretches[-1][1] = max(stretches[-1][1], segment.end)
        else:
            stretches.append([segment.start, segment.end])
    times = ", ".join(f"{start:.1f}s to {end:.1f}s" for start, end in stretches[:MOST_LISTED])
    if (more := len(stretches) - MOST_LISTED) > 0:
        times += f" and {more} more times"
    return f"The speech at {times} was not understood, so {outcome}. {unreliable_advice(segments)}"
