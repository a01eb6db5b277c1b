"""Which of a file's audio tracks a request asks for."""

from speechkit.audio.read.tracks import TrackChoice
from speechkit.core.options import TranscribeOptions
from speechkit.text.languages import language_code


def track_choice(options: TranscribeOptions) -> TrackChoice:
    """The earlier a language is listed the better, and its very tag, such as pt-BR, is best."""
    wanted = options.languages

    def suits(tag: str) -> int:
        code = language_code(tag)
        for rank, language in enumerate(wanted):
            if code and language_code(language) == code:
                is_exact = "-" in tag and language.replace("_", "-").lower() == tag.lower()
                return 2 * (len(wanted) - rank) + (1 if is_exact else 0)
        return 0

    return TrackChoice(options.audio_track, suits)
