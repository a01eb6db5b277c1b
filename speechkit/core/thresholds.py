"""The tuned thresholds that depend on the model. Each model can supply its own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RecoveryThresholds:
    """When speech counts as lacking words, and what is dropped from a window's text.

    Fitted with whisper-base on read speech, and scored on other clips, with turbo too, by
    scripts/accuracy/recovery.py. Rates are of `spoken_length`, in what the VAD takes for speech.
    """

    max_retries: int = 3
    min_halved_seconds: float = 4.0
    max_word_gap_seconds: float = 1.0
    max_gap_seconds: float = 1.5
    """More speech than this without text means a gap. Segments' times are rougher than words'."""
    slow_characters_per_second: float = 11
    """Speech that a text leaves over at this rate is decoded again."""
    slow_pace_share: float = 0.7
    """Where words have times, the rate is at most this share of the speaker's own."""
    min_characters_per_second: float = 4
    """Speech that still has less text than this is reported."""
    usual_characters_per_second: float = 14.5
    brisk_characters_per_second: float = 21
    """A segment may lack one side of a pause if it is below the usual rate, and below this one
    without its shortest phrase."""
    min_gain_characters: float = 8
    """Music and very slow speech seem to lack words too, and then the parts add no more."""
    cuts_loops: bool = True
    max_no_speech_prob: float = 0.6
    min_avg_logprob: float = -1
    """A segment that passes both of these limits is a hallucination. They are OpenAI's."""


@dataclass(frozen=True)
class WordTimeThresholds:
    """How a recognizer's word times are fitted to the speech that the VAD found.

    Set by reasoning, and checked by scripts/accuracy/timing.py with whisper-base on Piper's speech.
    """

    max_pause_in_word_seconds: float = 0.25
    max_early_seconds: float = 0.3
    early_word_seconds: float = 0.06
    """The length that is given to a word that was timed just before the speech."""


@dataclass(frozen=True)
class LanguageThresholds:
    """How language probabilities become a language for each stretch of speech, and a warning.

    Chosen with whisper-base on joined clips of read speech, and scored on other clips by
    scripts/accuracy/languages.py. A switch's cost is in the units of language/path.py.
    """

    clear_probability: float = 0.8
    """A detection that is this likely is believed."""
    scattered_probability: float = 0.15
    min_reliable_seconds: float = 3.0
    short_doubt_factor: float = 5
    """A shorter phrase's doubt counts this often: turbo takes Yoruba for French, at 95%."""
    min_phrase_seconds: float = 1.5
    max_phrase_seconds: float = 10
    """A longer phrase is cut at its quietest, since a language can change with no pause at all."""
    phrase_switch_cost: float = 0.6
    phrase_tolerated_odds: float = 1.5
    """These are low, since a cut is undone if its two sides prove to be in one language."""
    sure_probability: float = 0.9
    """Phrases that agree this well are not detected again."""
    switch_cost: float = 1.0
    tolerated_odds: float = 3.0
    """With less, an accent would flap, and so would languages as close as Malay and Indonesian."""
    min_decisive_seconds: float = 2.0
    guess_probability: float = 0.6
    foreign_probability: float = 0.9
    min_foreign_seconds: float = 1.5
    min_uncertain_seconds: float = 1.0
    full_prior_speakers: float = 5e6
    prior_exponent: float = 0.75
    """A language with fewer speakers counts for less: Whisper takes accents for Latin or Welsh."""
    expected_odds: float = 10
    """The prior odds of English, of the language before and of a listed one, against others."""
    confidence_weight: float = 3
    """The power to which the odds of a decoding's confidence are raised, to give its evidence."""
    decisive_odds: float = 100
    """A guess that leads by these odds is not tested by decoding."""
    doubtful_confidence: float = 0.5
    """Below it, a text is unsure, and is no evidence for or against a poorly served language."""
    short_turn_seconds: float = 6.0
    min_foreign_confidence: float = 0.6
    """A text must be this sure if its language is clearly another, or is new in a short turn."""
    min_fluent_confidence: float = 0.7
    """Below it, a window in a given language is searched for another, at the encoder's cost."""
    nonsense_confidence: float = 0
    """Below it, the recognizer's text is taken for nonsense, whichever model chose the language."""
    min_nonsense_seconds: float = 2.0
    """Less speech has too few words to judge."""


@dataclass(frozen=True)
class SpeakerThresholds:
    """How a recording is cut into clips, and when two clusters of them are two people.

    Fitted by scripts/accuracy/speakers.py with Resemblyzer, on 14 AMI meeting excerpts of 30 s,
    one real call, monologues, and meetings, calls and conversations spliced from read speech. No
    other encoder has been measured.
    """

    clip_seconds: float = 1.2
    """Resemblyzer was trained on 1.6 s, but so long a clip often holds two people."""
    step_seconds: float = 0.3
    min_pause_seconds: float = 0.2
    min_clip_seconds: float = 0.5
    """Shorter speech shares a clip with any that is less than this far away."""
    min_alone_seconds: float = 0.8
    """Short speech can sound like a stranger's: a quarter of clips do at 0.5 s, and 1% at 1 s."""
    dip_power_share: float = 0.03
    """A dip to this share of the median power counts as a pause."""
    same_speaker_cosine: float = 0.78
    """Above this, two voices that are each the mean of several clips are one."""
    first_cluster_seconds: float = 1.5
    switch_in_speech_spreads: float = 1.0
    switch_at_pause_spreads: float = 0.1
    """A change of speaker must gain this much similarity, in units of the clips' variance."""
    prior_seconds: float = 3.0
    """The weight of the encoder's usual spread, beside the one that the recording shows."""
    max_paired_seconds: float = 10.0
    max_total_seconds: float = 60.0
    """More counts for nothing, or the slightest change in one person's voice would be proof."""
    evidence_exponent: float = 0.6
    noise_spreads: float = 0.7
    """The share of the clips' variance that averages out as a group grows."""
    join_exponent: float = 0.3
    """The higher this is, the sooner small groups are joined. A call takes 1, as Ward does."""
    wideband_evidence: tuple[float, float] = (0.74, 0.8)
    telephone_evidence: tuple[float, float] = (0.58, 0.67)
    """The weighted difference that a second speaker needs, and that any after it needs."""
    doubtful_evidence_ratio: float = 1.15


@dataclass(frozen=True)
class TurnEndThresholds:
    """When a pause ends a turn, by a turn model's probability and the transcript's punctuation.

    Chosen with Smart Turn and whisper-base on read speech with pauses put into it, and scored on
    other clips by scripts/accuracy/turn_endings.py.
    """

    end_probability: float = 0.5
    end_probability_with_stop: float = 0.3
    stop_weight: float = 5
    end_log_odds: float = 4
    """The turn model's log odds, plus the weighted log odds of the full stop, must pass this."""
    sure_word_probability: float = 0.9
    guessed_word_probability: float = 0.25
    min_confidence: float = 0.4
    """Below it, a transcript's punctuation means nothing."""


@dataclass(frozen=True)
class VerifyThresholds:
    """When generated speech counts as faulty.

    Fitted by scripts/accuracy/verify.py with whisper-base, on Piper's speech of the sentences that
    also score them. They have not run on Orpheus, whose loops are less exact.
    """

    length_margin_seconds: float = 1.0
    translation_length_ratio: float = 2
    max_pause_seconds: float = 1.5
    min_dropout_frames: int = 5
    dropout_level_ratio: float = 60
    """That is 35 dB in 20 ms. Speech dies away more slowly."""
    loop_frames_and_similarity: tuple[tuple[int, float], ...] = ((8, 0.975), (18, 0.92))
    """Short sounds often resemble each other by chance, so they must be more alike."""
    min_misread_letters: int = 3
    misread_length_share: float = 0.45
    """Words that are only misheard, or spaced another way, keep their length better than this."""
    invented_letters_and_share: tuple[tuple[int, float], ...] = ((8, 0.75), (14, 0.55))
    """From this many letters, this share of them wrong is an invention. One word can be misheard as
    almost anything, but unrelated phrases still agree in a quarter to a third of their letters."""
    same_language_score: float = 0.8
    """A transcript this close to the text shows its language, however unsure the recognizer was."""
