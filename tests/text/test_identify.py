import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechkit.text import identify
from speechkit.text.identify import foreign_language

ENGLISH = "The government has announced new measures for the schools of the country. "
FRENCH = "Le gouvernement a annoncé de nouvelles mesures pour les écoles du pays. "
SPANISH = "El gobierno ha anunciado nuevas medidas para las escuelas del país."
DANISH = "Regeringen har meddelt, at der kommer nye regler for alle landets skoler."
CROATIAN = "Vlada je najavila nove mjere za sve škole u zemlji tijekom ovog tjedna."

needs_identifier = pytest.mark.skipif(identify._identifier() is None, reason="needs pycld2")


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("has_identifier", [True, False])
@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Ẹ káàárọ̀", "yo"),
        ("Ụtụtụ ọma", "ig"),
        ("Ƙasar tana da ɗaki", "ha"),
        ('<speak><prosody rate="slow">Ẹ káàárọ̀</prosody></speak>', "yo"),
        ("# Ẹ káàárọ̀\n\n**Báwo** ni [ọjà](https://example.com/market)?", "yo"),
        ("你好，世界。", "zh"),
        ("こんにちは", "ja"),
        ("안녕하세요", "ko"),
        ("مرحبا بالعالم", "ar"),
        ("ሰላም ለዓለም", "am"),
        ("Привет, мир", "ru"),
    ],
)
def test_letters_tell_a_short_text(text, language, has_identifier, form, monkeypatch):
    identify._identifier_codes()  # Else it would be cached as empty.
    if not has_identifier:
        monkeypatch.setattr(identify, "_identifier", lambda: None)
    text = unicodedata.normalize(form, text)
    assert foreign_language(text, "en") == language
    assert foreign_language(text, language) is None


@needs_identifier
@pytest.mark.parametrize(
    ("text", "own", "language"),
    [
        ("Habari za asubuhi, rafiki yangu.", "en", "sw"),
        ("Gwamnati ta ce za ta gina sabbin makarantu a jihar.", "en", "ha"),
        ("Awon omo naa ti lo si ile iwe ni owuro yii.", "en", "yo"),
        ("Ndi mmadu na-aga ahia kwa ubochi n'obodo anyi.", "en", "ig"),
        (FRENCH, "pcm", "fr"),
        (FRENCH.upper(), "en", "fr"),
        (SPANISH, "en", "es"),
        (ENGLISH, "fr", "en"),
        (DANISH, "en", "da"),
        (DANISH, "nb", None),
        (SPANISH, "ca", None),
        (CROATIAN, "sr", None),
        (FRENCH, "fon", None),
    ],
)
def test_words_tell_a_sentence_unless_the_voice_s_language_is_close(text, own, language):
    assert foreign_language(text, own) == language


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Adébáyọ̀",
        "Adébáyọ̀ Ọlá Ọ̀ṣun",
        "Adébáyọ̀ paid ₦500.",
        "Adébáyọ̀ likes ẹ̀bà",
        "Владимир Путин",
        "北京",
        "α β γ δ",
        "He said “Ẹ káàárọ̀ o, ṣé dáadáa ni?”",
        f'Ada wrote "{FRENCH}"',
        "Wetin dey happen na, abeg make una no vex",
        "12,345.67 + 89 = 12,434.67",
        "def trace(self, frame, event, arg):",
        "https://exemple.fr/le/gouvernement/annonce/de/nouvelles/mesures",
        "Lorem ipsum dolor sit amet, consectetur adipiscing elit, sed do eiusmod tempor.",
        "aaaa " * 500,
        FRENCH * 3 + ENGLISH,
        f"Please read the following words to them > {FRENCH}",
    ],
    ids=lambda text: text[:30],
)
def test_an_english_voice_is_not_refused(text):
    assert foreign_language(text, "en") is None


@needs_identifier
def test_a_long_text_is_judged_by_all_its_stretches():
    assert foreign_language(FRENCH * 20_000, "en") == "fr"
    assert foreign_language(FRENCH * 15_000 + ENGLISH * 5_000, "en") is None
    assert foreign_language(f'<s xml:lang="fr">{FRENCH}</s>' * 1000, "en") == "fr"


@given(st.text(st.characters()), st.sampled_from(["en", "zh", "nb", "sr", "tw", "he", "fon"]))
def test_any_text_gives_another_language_or_none(text, own):
    assert foreign_language(text, own) != own
