"""Readings that SSML's say-as asks for."""

from collections.abc import Callable

import regex

from speechkit.text.spoken.english import dates, numbers, roman
from speechkit.text.spoken.number_words import MAX_DIGITS

_SIGNS = {
    ".": "dot", "-": "dash", "_": "underscore", "@": "at", "/": "slash", "#": "hash", "*": "star",
    "+": "plus", "&": "and", "!": "exclamation mark", "?": "question mark", "$": "dollar sign",
}  # fmt: skip


def characters(text: str, _: str) -> str:
    """The characters with commas between, since a voice reads a bare "A" as the article."""
    return ", ".join(
        numbers.digits(each) if each.isdecimal() else _SIGNS.get(each, each.upper())
        for each in regex.findall(r"(?=\S)\X", text)
    )


def _whole(text: str) -> int | None:
    figure = regex.sub(r"[, ]|(?<=\d)(?:st|nd|rd|th|\.)$", "", text)
    return int(figure) if figure.isdecimal() and len(figure) <= MAX_DIGITS else roman.value_of(text)


def _cardinal(text: str, _: str) -> str | None:
    figure = text.lstrip("-−")
    if (whole := _whole(figure)) is not None:
        return numbers.with_prefix("minus", figure != text, numbers.cardinal(whole))
    if regex.fullmatch(r"[\d,]*\.\d+", figure):
        return numbers.with_prefix("minus", figure != text, numbers.amount(figure))
    return None


def _ordinal(text: str, _: str) -> str | None:
    return None if (whole := _whole(text)) is None else numbers.ordinal(whole)


def _digits(text: str, _: str) -> str | None:
    """Reads digits as in a telephone number, but a sign and a decimal point count."""
    if not (found := regex.fullmatch(r"([-−]?)(\d+)(?:\.(\d+))?", text)):
        return _telephone(text, _)
    fraction = f" point {numbers.digits(found[3])}" if found[3] else ""
    return numbers.with_prefix("minus", found[1], numbers.digits(found[2]) + fraction)


def _time(text: str, _: str) -> str | None:
    """Reads Amazon's durations, such as 1'21". The ordinary rules know a time of day."""
    if not (found := regex.fullmatch(r"(\d{1,4})'(\d\d?)\"", text)):
        return None
    spans = zip(map(int, found.groups()), ("minute", "second"), strict=True)
    return " and ".join(f"{numbers.cardinal(n)} {unit}{'' if n == 1 else 's'}" for n, unit in spans)


def _telephone(text: str, _: str) -> str | None:
    pieces = regex.findall(r"\d+|\p{L}+|[+*#]", text)
    words = (numbers.digits(each) or _SIGNS.get(each, each) for each in pieces)
    return ", ".join(words).replace("plus,", "plus") or None


def _fraction(text: str, _: str) -> str | None:
    if not (found := regex.fullmatch(r"(?:(\d{1,9})[+ ])?(\d{1,9})/([1-9]\d{0,8})", text)):
        return None
    return numbers.fraction(int(found[2]), int(found[3]), found[1])


def _date(text: str, format: str) -> str | None:
    """`format` is the order of its fields, such as mdy, ym or dd/mm/yyyy."""
    if not format and (compact := regex.fullmatch(r"(?:\d{4}|(\?{4}))\d{4}", text)):  # Amazon's.
        format, text = "md" if compact[1] else "ymd", text.lstrip("?")
    order = list(dict.fromkeys(regex.findall("[dmy]", format.lower())))
    figures = regex.findall(r"\d+", text)
    if len(figures) == 1 and len(order) > 1:
        widths = "".join(rf"(?P<{name}>\d{{{4 if name == 'y' else 2}}})" for name in order)
        figures = list(found.groups()) if (found := regex.fullmatch(widths, text)) else []
    if not order or len(order) != len(figures) or max(map(len, figures)) > 4:
        return None
    fields = dict(zip(order, figures, strict=True))
    day, month, year = int(fields.get("d", 1)), int(fields.get("m", 1)), fields.get("y")
    if not dates.is_a_date(day, month) or regex.search(r"\p{L}", text):
        return None
    if "d" in fields and "m" in fields:
        return (dates.day_first if order[0] == "d" else dates.month_first)(day, month, year)
    words = {
        "d": numbers.ordinal(day),
        "m": dates.MONTHS[month - 1],
        "y": numbers.year(year or "0"),
    }
    return " ".join(words[name] for name in "dmy" if name in fields)


READINGS: dict[str, Callable[[str, str], str | None]] = {
    **dict.fromkeys(("characters", "spell-out", "verbatim", "letters"), characters),
    **dict.fromkeys(("digits", "number_digit"), _digits),
    "telephone": _telephone,
    "time": _time,
    **dict.fromkeys(("cardinal", "number"), _cardinal),
    "ordinal": _ordinal,
    "fraction": _fraction,
    "date": _date,
}
"""Each takes the text and the format, and gives None if the text is not of its kind."""
ONE_BY_ONE = [kind for kind, read in READINGS.items() if read in (characters, _digits, _telephone)]
