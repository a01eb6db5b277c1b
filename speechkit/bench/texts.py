"""What the simulated listeners ask to hear."""

from pathlib import Path

from speechkit.core.errors import InvalidRequestError
from speechkit.text.encoding import decode_text

SENTENCES = (
    "Thanks for waiting.",
    "Could you spell your last name for me?",
    "The next train to the airport leaves from platform four.",
    "That is wonderful news, and I am so glad you called!",
    "I have moved your appointment to Thursday morning at half past nine.",
    "Turn left after the bridge, then keep straight on for two miles.",
    "Would you like the receipt by email, or shall I print one?",
    "Rain will clear by early afternoon, leaving a cool and bright evening along the coast.",
    "Whisk the eggs with a pinch of salt, and let the batter rest while the pan warms up.",
    "Nobody in the village could remember who had planted the orchard, but everyone ate from it.",
    "Your parcel left our warehouse this morning. It should reach you before noon tomorrow, "
    "and you will not need to sign for it.",
    "When the tide goes out, the causeway appears for about three hours, which is just long "
    "enough to walk to the island, climb the lighthouse and hurry back.",
)


def read_texts(path: Path) -> tuple[str, ...]:
    lines = decode_text(path.read_bytes(), str(path)).split("\n")
    texts = tuple(line.strip() for line in lines if line.strip())
    if not texts:
        raise InvalidRequestError(f"{path} holds no text. Give one request a line.")
    return texts
