import asyncio
import random
import unicodedata

import pytest

from speechkit.core.options import SpeechOptions
from speechkit.core.settings import Settings
from speechkit.speak.allowance import Allowance
from speechkit.speak.reader import ScriptReader
from speechkit.speak.result import SpeechReport
from speechkit.speak.script import Say
from speechkit.text.spoken.letters import ESPEAK_LANGUAGES
from speechkit.text.spoken.lexicon import Lexicon
from speechkit.text.spoken.normalizer import Hint, Normalizer

LETTERS = "abdeiklmnosuyẹọṣịụṅǹḿńéàɓɗƙƴɛɔŋɖƒɣʋễươłęğışžжщюλθمحשልさ北"


def spoken(text, language="en", **options):
    return Normalizer()(text, letters_of=language, uses_rules=False, **options).spoken


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize(
    ("language", "typed", "said"),
    [
        ("en", "Adébáyọ̀'s Ọ̀ṣun, ṢỌLÁ, Ṣadé", "Adebayo's Oshun, SHOLA, Shadé"),
        ("en", "Ẹ ǹkan ḿbọ̀ ó ń Ńkechi", "Eh nkan mbo o n Nkechi"),
        ("en", "Aṅụlị Ọkọnkwọ", "Anuli Okonkwo"),
        ("en", "Ɗanjuma ƙasa ɓera ƴaƴa ʼya", "Danjuma kasa bera yaya 'ya"),
        ("en", "Ɔsei Kwabɛna yεn ŋutsu ɖo ƒu ɣa ʋu", "Osei Kwabena yen ngutsu do fu ga vu"),
        ("en", "Nguyễn Thị Hương, Żmuda", "Nguyen Thi Huong, Zmuda"),
        ("en", "Москва, Αθήνα, 北京, محمد, ሰላም", "Moskva, Athina, Bei Jing, mahamad, selam"),
        ("fr", "Ṣadé", "Chadé"),
        ("de", "Ṣọlá", "Schola"),
        ("vi", "Việt Adébáyọ̀", "Việt Adebayo"),
        ("ru", "Привет, Ọlá", "Привет, Ola"),
        ("zh", "我是Ọlá", "我是Ola"),
    ],
)
def test_a_voice_gets_the_nearest_letters(language, typed, said, form):
    result = spoken(unicodedata.normalize(form, typed), language)
    assert unicodedata.normalize("NFC", result) == said


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", "A naïve café à la Wałęsa, Erdoğan, Şahin, π, Δx, 5 µg, नमस्ते ❤️"),
        ("pt", "É à mãe"),
        ("ro", "Ștefan și țara"),
        ("pl", "Żmuda źle"),
        ("sr", "Čvor Београд"),
        ("vi", "Nguyễn Thị Hương ở đây"),
        ("uk", "пʼять за́мок"),
        ("ar", "مُحَمَّد"),
        ("ja", "東京タワーの人々"),
        ("yo", "Ẹ káàárọ̀"),
    ],
)
def test_a_voice_keeps_what_it_can_say(language, text):
    normalizer = Normalizer()
    wording = normalizer(text, letters_of=language, uses_rules=False)
    assert (wording.spoken, wording.changes, normalizer.warnings) == (text, (), [])


def test_respellings_and_aliases_get_them_too():
    lexicons = [Lexicon([("Ọ̀yọ́", "Aw-yaw"), ("Sola", "Ṣọlá")])]
    said = spoken("X Ọ̀yọ́ Sola", lexicons=lexicons, hints=[Hint(0, 1, alias="Ọlá")])
    assert said == "Ola Aw-yaw Shola"
    assert spoken("Sola", lexicons=lexicons) == "Shola"


@pytest.mark.parametrize(("normalize", "amount"), [(True, "five naira"), (False, "₦5")])
def test_a_reader_changes_letters_only_if_asked_and_warns_once(normalize, amount):
    settings, report = Settings(), SpeechReport()
    allowance = Allowance(settings, True)
    reader = ScriptReader(settings, report, "max_text_characters", allowance, Lexicon())
    say = Say("Adébáyọ̀ paid Ọlá ₦5", SpeechOptions(normalize=normalize))
    assert asyncio.run(reader.wording(say, "en")).spoken == f"Adébáyọ̀ paid Ọlá {amount}"
    assert not report.warnings
    for _ in range(2):
        wording = asyncio.run(reader.wording(say, "en", own_letters=True))
    assert (wording.typed, wording.spoken) == (say.text, f"Adebayo paid Ola {amount}")
    assert wording.typed_offset(wording.spoken.index("paid")) == say.text.index("paid")
    assert ["nearest" in warning for warning in report.warnings] == [True]


def random_words(seed):
    chance = random.Random(seed)
    for _ in range(300):
        letters = chance.choices(LETTERS, k=chance.randint(1, 6))
        word = "".join(letter + chance.choice(["", "", "", "\u0300"]) for letter in letters)
        yield chance.choice([str, str.title, str.upper])(word)


@pytest.mark.parametrize("language", ["en", "es", "fr", "de", "pt", "sw"])
def test_no_word_is_lost_and_none_is_read_as_a_code(language):
    phonemizer = pytest.importorskip("piper.phonemize_espeak").EspeakPhonemizer()

    def sounds(text):
        sentences = phonemizer.phonemize("en-us" if language == "en" else language, text)
        return "".join(sound for sentence in sentences for sound in sentence if sound not in "ˈˌ")

    letter = sounds("ẹ")[:4]  # Its word for "letter", which starts each code.
    for word in random_words(seed=7):
        said = spoken(word, language)
        assert any(map(str.isalpha, said)), word
        assert said == spoken(unicodedata.normalize("NFD", word), language), word
        assert said == spoken(said, language), word
        assert letter not in sounds(said), word


def test_every_language_of_the_phonemizer_has_an_alphabet():
    folder = pytest.importorskip("piper.phonemize_espeak").ESPEAK_DATA_DIR
    codes = {file.name.removesuffix("_dict") for file in folder.glob("??_dict")}
    assert codes - {"py"} <= ESPEAK_LANGUAGES  # That one is no ISO code.
    for language in ESPEAK_LANGUAGES:
        assert spoken("Ɗan", language) == "Dan"
