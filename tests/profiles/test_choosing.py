"""Which voice speaks, and which names are refused, through each way in."""

import json

import openai
import pytest

from speechkit import SpeechKitError
from speechkit.core.errors import NotFoundError, UnsupportedError
from tests.helpers import REFERENCE
from tests.serving import bearer, in_thread

CLIP = (REFERENCE / "hello.wav").read_bytes()


@pytest.fixture
def said(scripted):
    """Gives what a kit's or a handler's request puts in the prompt."""

    def say(profile, through, **options):
        settings = options.pop("settings", {})
        handler, engine = scripted(profile=profile, **settings)
        if through == "kit":
            handler.kit.speak("Hi", **options)
        elif error := handler({"inputs": "Hi", "parameters": options}).get("error"):
            raise SpeechKitError(error)
        return engine.calls[0].text

    return say


@pytest.mark.parametrize(
    ("profile", "options", "ours", "legacy"),
    [
        ("hypa", {}, "Eniola", "Eniola"),
        ("hypa", {"language": "yo"}, "Eniola", "Eniola"),
        ("hypa", {"language": "Swahili"}, "Kamau", "Eniola"),
        ("hypa", {"language": "de"}, "Eniola", "Eniola"),
        ("hypa", {"language": "sw", "voice": "Moyo"}, "Moyo", "Moyo"),
        ("hypa", {"language": "en", "translate_to": "tw"}, "Nyarkoh - Twi", "Eniola - Twi"),
        ("hypa", {"voice": "Zac"}, "zac", "Zac"),
        ("hypa", {"voice": "SE\u0300DJLO"}, "Sèdjlo", "SÈDJLO"),
        ("hypa", {"settings": {"default_voice": "moyo"}}, "Moyo", "Moyo"),
        ("hypa", {"settings": {"default_voice": "Moyo"}, "language": "ig"}, "Amarachi", "Moyo"),
        ("sunbird", {}, "salt_eng_0001", "salt_eng_0001"),
        ("sunbird", {"language": "yo"}, "waxal_yor_0002", "waxal_yor_0002"),
        ("canopy", {"voice": "Tara"}, "tara", "tara"),
        ("orpheus", {"voice": "Anyone"}, "Anyone", "Anyone"),
        ("orpheus", {"language": "yo"}, None, "Eniola"),
        ("orpheus", {"translate_to": "yo"}, "Yoruba", "Eniola - Yoruba"),
        ("orpheus", {"settings": {"voices": "Ada,Ben"}}, "Ada", "Ada"),
    ],
    ids=str,
)
def test_who_speaks(profile, options, ours, legacy, said):
    assert said(profile, "kit", **options) == (f"{ours}: Hi" if ours else "Hi")
    assert said(profile, "handler", **options) == f"{legacy}: Hi"


@pytest.mark.parametrize(
    ("profile", "options", "refusal", "legacy"),
    [
        ("hypa", {"voice": "Enioma"}, "no voice 'Enioma'. Did you mean.*extra_voices", "Enioma"),
        ("hypa", {"settings": {"default_voice": "Gone"}}, "SPEECHKIT_DEFAULT_VOICE", "Gone"),
        ("orpheus", {"settings": {"voices": "Ada"}, "voice": "Ben"}, "voices are Ada", "Ben"),
        ("hypa-v5", {"translate_to": "yo"}, "cannot translate", "Eniola - Yoruba"),
        ("sunbird", {"voice": "Eniola"}, "no voice 'Eniola'", None),
        ("canopy-de", {"voice": "tara"}, "jana, thomas, max", None),
        ("sunbird", {"translate_to": "yo"}, "cannot translate", None),
    ],
    ids=str,
)
def test_what_is_refused_unless_the_legacy_handler_took_it(profile, options, refusal, legacy, said):
    with pytest.raises(SpeechKitError, match=refusal):
        said(profile, "kit", **options)
    if legacy:
        assert said(profile, "handler", **options) == f"{legacy}: Hi"
    else:
        with pytest.raises(SpeechKitError, match=refusal):
            said(profile, "handler", **options)


def test_markup_names_voices_strictly_and_its_languages_keep_the_speaker(scripted):
    handler, engine = scripted()
    handler.kit.speak(
        '<speak><lang xml:lang="fr">Oui.</lang><voice name="MOYO">No.</voice></speak>'
    )
    assert [call.text for call in engine.calls] == ["Eniola: Oui.", "Moyo: No."]
    with pytest.raises(NotFoundError, match="Did you mean 'Moyo'"):
        handler.kit.speak('<speak><voice name="Moyoo">No.</voice></speak>')


@pytest.mark.parametrize(
    ("voice", "text", "said"),
    [
        ("Kamau", "Watoto 3 walikwenda shuleni asubuhi na mapema.", "Watoto tatu "),
        ("Kamau", "I have 3", "I have three"),
        ("tara", "Nous avons vendu 250 billets pour le concert de demain soir.", " 250 "),
        ("Adaugo", "Invoice total: 4,500 naira.", " 4,500 "),
    ],
)
def test_a_voice_s_language_reads_figures_only_in_a_text_of_it(voice, text, said, scripted):
    handler, engine = scripted()
    handler.kit.speak(text, voice=voice)
    assert said in engine.calls[0].text


@pytest.mark.parametrize(
    ("base", "prompt"), [("canopy", "Eniola: Hi"), ("hypa", "Eniola: Hi"), ("sunbird", "Hi")]
)
def test_only_a_fine_tune_that_may_be_hypa_s_has_the_legacy_default(base, prompt, said, tmp_path):
    (file := tmp_path / "profile.json").write_text(json.dumps({"extends": base, "voices": {}}))
    assert said(str(file), "handler") == prompt


def test_cloning_follows_the_profile(scripted):
    voice = scripted()[0].kit.enroll([("Hello world", CLIP)])
    kit = scripted(profile="maya1")[0].kit
    for attempt in (
        lambda: kit.enroll([("Hello world", CLIP)]),
        lambda: kit.speak("Hi", voice=voice),
    ):
        with pytest.raises(UnsupportedError, match="cannot clone"):
            attempt()
    svara = scripted(profile="svara")[0].kit
    assert svara.enroll([("Hello world", CLIP)], method="m2").method == "m1"


def test_their_clients_names_stand_for_voices_of_the_language(scripted):
    handler, engine = scripted()
    with in_thread(handler.kit) as server:

        def speaker(voice, **more):
            server.openai.audio.speech.create(
                model="tts-1", voice=voice, input="Hi", extra_body=more
            )
            return engine.calls[-1].text.partition(":")[0]

        assert [speaker(name) for name in ("alloy", "Alloy", "ash")] == ["Eniola", "Alloy", "dan"]
        assert (speaker("alloy", language="ig"), speaker("ash", language="es")) == (
            "Amarachi",
            "Ash",
        )
        assert speaker("onyx", language="ig") in ("Enoch", "Prince")
        with pytest.raises(openai.NotFoundError, match="Did you mean 'Shettima'") as raised:
            speaker("Shetima")
        assert raised.value.param == "voice"

        path, body = "/v1/text-to-speech/", {"text": "Hi", "model_id": "eleven_v3"}
        assert server.post(path + "21m00Tcm4TlvDq8ikWAM", json=body | {"language_code": "ha"}).ok
        assert engine.calls[-1].text == "Juliet: Hi"
        assert server.post(path + "Nobody", json=body).status_code == 404

        listed = {v["id"]: v["languages"] for v in server.get("/v1/audio/voices").json()["data"]}
        assert listed["Asha"] == list(handler.kit.voice_languages["Asha"]) == ["ha", "pcm"]
        theirs = server.get("/v1/voices/Asha").json()["verified_languages"]
        assert [each["language"] for each in theirs] == ["ha", "pcm"]


def test_a_model_with_no_known_voices_gets_none_of_their_names(scripted):
    handler, engine = scripted(profile="orpheus")
    with in_thread(handler.kit) as server:
        server.openai.audio.speech.create(model="tts-1", voice="nova", input="Hi")
        assert server.post("/v1/text-to-speech/21m00Tcm4TlvDq8ikWAM", json={"text": "Hi"}).ok
    assert [call.text for call in engine.calls[-2:]] == ["Hi", "Hi"]


def test_a_deleted_voice_and_another_tenant_s_are_not_found(scripted, tmp_path):
    handler, _ = scripted(voice_store=tmp_path, api_keys="a=key-a,b=key-b")
    with in_thread(handler.kit) as server:

        def status(key):
            body = {"input": "Hi", "voice": "Ngozi"}
            return server.post("/v1/audio/speech", json=body, headers=bearer(key)).status_code

        form, files = {"name": "Ngozi", "transcript": "Hello world"}, {"audio_sample": CLIP}
        assert server.post("/v1/audio/voices", data=form, files=files, headers=bearer("key-a")).ok
        assert (status("key-a"), status("key-b")) == (200, 404)
        server.as_key("key-a").delete("/audio/voices/Ngozi", cast_to=object)
        assert status("key-a") == 404


def test_a_stored_voice_keeps_a_name_that_a_profile_has_since_listed(scripted, tmp_path):
    scripted(profile="orpheus", voice_store=tmp_path)[0].kit.create_voice(
        "Mercy", [("Hello world", CLIP)]
    )
    handler, engine = scripted(voice_store=tmp_path)
    assert handler({"inputs": "Hi", "parameters": {"voice": "Mercy"}})["task"] == "vc"
    with in_thread(handler.kit) as server:
        server.openai.delete("/audio/voices/Mercy", cast_to=object)
        handler.kit.speak("Hi", voice="Mercy")
    assert engine.calls[-1].text == "Mercy: Hi"


def test_openai_s_names_never_stand_for_a_stored_voice(scripted, tmp_path):
    scripted(profile="orpheus", voice_store=tmp_path)[0].kit.create_voice(
        "Dan", [("Hello world", CLIP)]
    )
    handler, engine = scripted(voice_store=tmp_path)
    with in_thread(handler.kit) as server:
        server.openai.audio.speech.create(model="tts-1", voice="ash", input="Hi")
    assert engine.calls[-1].text == "leo: Hi"


def test_an_endpoint_answers_to_its_model_s_hub_id(scripted):
    assert scripted()[0].kit.speak("Hi", model="hypaai/hypa-orpheus-3b-tts-vc").duration
