import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechkit.core.errors import InvalidRequestError
from speechkit.text.languages import (
    TRANSLATION_LANGUAGES,
    language_code,
    language_name,
    translation_name,
    written_language,
)
from speechkit.text.spoken.language import find_languages


def test_all_of_hypa_s_languages_answer_to_their_code_and_name():
    assert len(TRANSLATION_LANGUAGES) == 22
    for code, name in TRANSLATION_LANGUAGES.items():
        for spelling in (code, f" {code.upper()} ", f"{code}-NG", name, name.upper()):
            assert translation_name(spelling) == name


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("Yoruba", ["yo_NG", "yor", "Yorùbá", "Yoru\u0300ba\u0301", "Èdè Yorùbá"]),
        ("Pidgin", ["pcm", "Nigerian Pidgin", "Naijá"]),
        ("Hausa", ["hau", "ha-Latn-NG"]),
        ("Swahili", ["swh", "Kiswahili"]),
        ("Arabic", ["arb", "العربية"]),
        ("Idoma", ["idu"]),
    ],
)
def test_other_spellings(name, spellings):
    assert {translation_name(spelling) for spelling in spellings} == {name}


def test_another_code_becomes_its_english_name_and_a_name_stays():
    given = [" swiss GERMAN ", "de", "DE", "pl-PL", "obolo", "Ga"]
    names = ["Swiss german", "German", "German", "Polish", "Obolo", "Ga"]
    assert list(map(translation_name, given)) == names


@pytest.mark.parametrize("blank", ["", " \n", "\u200b"])
def test_a_blank_language_is_refused(blank):
    with pytest.raises(InvalidRequestError, match="'language'"):
        translation_name(blank)


@pytest.mark.parametrize(
    ("code", "spellings"),
    [
        ("yo", ["Yoruba", "yo-NG"]),
        ("pcm", ["pg", "Pidgin", "pcm"]),
        ("zh", ["zh-CN", "Mandarin", "cmn", "中文"]),
        ("de", ["German", "Deutsch", "ger", "deu"]),
        ("tl", ["tl", "Tagalog"]),
        ("tw", ["Twi"]),
        ("anw", ["ann"]),
        (None, ["", "auto", "none", "und", "xx", "x-foo", "Frenchman", "Yorub", "\ud800"]),
        (None, ["en-" * 999]),
    ],
)
def test_language_code(code, spellings):
    assert {each: language_code(each) for each in spellings} == dict.fromkeys(spellings, code)


@given(st.text() | st.text("enxiuzh-_1", max_size=12))
def test_any_text_gives_a_code_or_none(text):
    code = language_code(text)
    assert code is None or (code.isalpha() and len(code) in (2, 3))


def test_language_name():
    names = [language_name(code) for code in ("yo", "de-CH", "pg", "nup", "xx")]
    assert names == ["Yoruba", "German", "Nigerian Pidgin", "Nupe", "xx"]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Adébáyọ̀ paid ₦500.", "en"),
        ("Hello, Adébáyọ̀!", "en"),
        ("Welcome Ọlá", "en"),
        ("Ask Chukwuemeka Ọkọnkwọ 5 times", "en"),
        ("Ọ. Adébáyọ̀ paid for the café", "en"),
        ("Nguyễn paid 5", "en"),
        ("Ọlá dey come", "pcm"),
        ("Mr. Ọ̀ṣun Adébáyọ̀ owes 20", None),
        ("Ɗanjuma has 3", None),
        ("Adébáyọ̀ likes ẹ̀bà", None),
        ("ADÉBÁYỌ̀ OWES 20", None),
        ("Ọlá está aquí", None),
        ("Adébáyọ̀", None),
        ("Ẹ káàárọ̀", "yo"),
        ("Ẹ KÁÀÁRỌ̀", "yo"),
        ("Ọlá ní owó", "yo"),
        ("Ụtụtụ ọma", "ig"),
        ("Ɗanjuma ya tafi ƙauye", "ha"),
    ],
)
def test_names_do_not_decide_a_text_s_language(text, language, form):
    text = unicodedata.normalize(form, text)
    assert written_language(text) == language
    is_marked = language in ("yo", "ig", "ha")
    assert find_languages(text, None, "en", None).codes == [language if is_marked else "en"]
