"""What particular clients mean, where only their wording shows it."""

from speechkit.converse.response import ResponseOptions

READ_VERBATIM = "Read the user text aloud verbatim."
"""OpenAI's Agents SDK starts its instructions so, to use a realtime model as text-to-speech."""


def text_to_read(options: ResponseOptions) -> str | None:
    """The text that a response is asked only to read aloud, if it is."""
    match options.context:
        case [item] if item.kind == "user" and options.instructions.startswith(READ_VERBATIM):
            return item.text
    return None
