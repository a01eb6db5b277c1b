"""Orpheus's token ids, and how its audio tokens map to time."""

import re

BEGIN_OF_TEXT = 128000  # Every id below this one is ordinary text.
END_OF_TEXT = 128009
START_OF_SPEECH = 128257
END_OF_SPEECH = 128258
START_OF_HUMAN = 128259
END_OF_AI = 128262
STOP_IDS = (END_OF_SPEECH, END_OF_AI)

CODEBOOK_SIZE = 4096
FRAME_TOKENS = 7
SLOTS_BY_LEVEL = ((0,), (1, 4), (2, 3, 5, 6))
"""Which slots of a frame hold each SNAC level's codes, in time order."""

AUDIO_IDS = range(128266, 128266 + FRAME_TOKENS * CODEBOOK_SIZE)
SPEECH_IDS = range(END_OF_SPEECH, AUDIO_IDS.stop)
"""The shortest run of ids that holds everything a speech turn may contain."""

SAMPLE_RATE = 24_000
FRAME_SAMPLES = 2048
TOKENS_PER_SECOND = FRAME_TOKENS * SAMPLE_RATE / FRAME_SAMPLES


def is_control_token(token: str) -> bool:
    """Llama's own, and Orpheus's, which include the audio tokens."""
    return bool(re.fullmatch(r"<\|.*\|>|<custom_token_\d+>", token))


def slot_ids(slot: int) -> range:
    """The ids that may stand at this position of a frame."""
    return AUDIO_IDS[slot * CODEBOOK_SIZE : (slot + 1) * CODEBOOK_SIZE]
