"""How much markup one text or book may hold. Each element costs far more than a character."""

from speechkit.core.errors import LimitError
from speechkit.core.settings import Settings, variable

MAX_ELEMENTS: int = Settings.model_fields["max_markup_elements"].default


def count_tags(markup: str) -> int:
    """An element's two count as one. This is near enough, and needs no parsing."""
    tags, ends = markup.count("<"), markup.count("</")
    return max(tags - ends, ends)


def check_elements(count: int, limit: int, name: str = "The text") -> None:
    if count > limit:
        raise LimitError(
            f"{name} has over {limit:,} lines, tags or other elements of markup "
            f"({variable('max_markup_elements')})."
        )


def check_characters(count: int, settings: Settings, name: str) -> None:
    """Refuses a book whose text has too many characters."""
    if count > (limit := settings.max_book_characters):
        raise LimitError(
            f"{name} has over {limit:,} characters ({variable('max_book_characters')})."
        )
