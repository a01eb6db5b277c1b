"""When one channel's sound is another's crosstalk, and when channels are transcribed apart."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ChannelThresholds:
    """The limits for finding crosstalk, for silencing it, and for splitting a recording.

    Chosen by scripts/accuracy/channels.py with Silero's VAD, on synthetic scenes of LibriSpeech
    clips and music. No real two-channel call has been measured. A ratio is one of powers.
    """

    loud_to_noise_ratio: float = 3
    source_to_other_ratio: float = 0.1
    min_leak_frames: int = 8
    min_coherence: float = 0.4
    """Two parties with the loudest crosstalk reach 0.25."""
    min_prominence_db: float = 4
    """A copy is this much stronger at its own lag than at most others."""
    leak_margin_db: float = 14
    """At some frequencies a leak is this much over its typical level."""
    echo_ratio_per_frame: float = 0.5
    own_to_noise_ratio: float = 6
    own_to_total_ratio: float = 0.3
    own_to_leak_ratio: float = 0.01
    margin_frames: int = 8
    """These are kept for the soft sounds beside a channel's own speech."""
    max_forced_leak_db: float = -3
    shared_leak_db: float = -9
    """A sound with a louder copy than this belongs to no one channel."""
    identical_correlation_squared: float = 0.98
    min_own_seconds: float = 0.5
    decisive_seconds: float = 20
    max_shared_per_own_second: float = 0.5
    """A film has some lines off to one side."""
    min_surround_share: float = 0.25
    """In surround sound the other channels have the main one's echo under their music."""
    vad_probability: float = 0.6
    """At the windows' own VAD_PROBABILITY, much music is speech."""
