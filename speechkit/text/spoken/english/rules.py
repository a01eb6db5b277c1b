"""The order of the rules: the more particular a way of writing, the sooner it is looked for."""

from collections.abc import Callable

from speechkit.text.spoken.draft import Rule
from speechkit.text.spoken.english import (
    abbreviations,
    codes,
    dates,
    measures,
    money,
    numbers,
    roman,
    signs,
    web,
)


def english_rules(date_order: str, warn: Callable[[str], None], has_digits: bool) -> list[Rule]:
    figures = [
        codes.short_code,
        numbers.long_number,
        money.sign_first,
        money.sign_last,
        dates.numeric_dates(date_order, warn),
        dates.day_and_month,
        dates.month_and_day,
        dates.time_of_day,
        codes.idiom,
        codes.telephone,
        abbreviations.before_number,
        codes.dotted,
        codes.hyphenated,
        numbers.decade,
        numbers.written_fraction,
        numbers.ordinal_number,
        measures.height,
        measures.measure,
        measures.per,  # Before the 3 of g/cm3 is taken for a number.
        numbers.scaled_number,
        numbers.plain_number,
        measures.unit_after_words,
        measures.per,
    ]
    return [
        web.address,
        abbreviations.title,
        abbreviations.after_name,
        abbreviations.short_form,
        roman.numeral,
        roman.numeral_sign,
        *(figures if has_digits else []),
        dates.weekdays,
        abbreviations.initial,
        *signs.RULES,
        web.handle,
    ]
