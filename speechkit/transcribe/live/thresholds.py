"""When a live turn is decoded, and which of its words are sent before it ends."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PartialThresholds:
    """The limits for scheduling partial transcripts, and for taking their words as stable.

    Set by reasoning, and corrected on the faults that scripts/benchmarks/live_words.py showed with
    whisper-base on joined clips of read speech. Characters are of spoken length.
    """

    step_seconds: float = 0.4
    min_audio_seconds: float = 1.5
    """In less audio, the language is a guess."""
    slow_decoding_seconds: float = 1.5
    useless_confidence: float = 0.4
    backoff_factor: float = 3
    """Any decoding may delay the end of the turn, so a wait follows one that is slow or useless."""
    piece_pause_seconds: tuple[tuple[float, float], ...] = ((8, 0.35), (20, 0))
    """A piece so long is final at so long a pause, so that it is not decoded again and again."""
    min_context_seconds: float = 4
    long_pause_seconds: float = 0.6
    """All words before such a pause are sent, though the turn goes on."""
    min_confidence: float = 0.5
    sure_confidence: float = 0.8
    drop_audio_confidence: float = 0.7
    agreeing_transcripts: int = 4
    sure_agreeing_transcripts: int = 2
    agreed_lag_characters: float = 5
    """This much must follow a word on which they agree, since the audio may end within it."""
    lone_lag_characters: float = 100
    sure_lone_lag_characters: float = 60
    """With this much after it, one transcript is enough: a word that wavers holds up the rest."""
    max_missed_letters: int = 20
