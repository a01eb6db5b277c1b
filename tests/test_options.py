"""Every way in knows every declared option. These tests name none but to give it a value."""

import re
import shutil
import subprocess
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import pytest
from pydantic import TypeAdapter
from typer.main import get_command

import speechkit
from speechkit import EndpointHandler, SpeechKitError
from speechkit.cli import app
from speechkit.core.options import DubOptions, SamplingOptions, SpeechOptions, TranscribeOptions
from speechkit.kit import SpeakArguments, TranscribeArguments
from speechkit.transcribe.task import TranscriptionTask
from tests.helpers import b64, silence, wav16
from tests.serving import in_thread
from tests.tones import SETTINGS, tone_backends

SPEECH, TRANSCRIBING = SpeechOptions.declared(), TranscribeOptions.declared()
CLIP = wav16(silence(0.5))
BY_KIND = {bool: True, int: 3, float: 0.5, str: "fr", list: "fr"}
OWN_VALUES = {"channels": "split"}
MODELS = "second=tones,fr=parrot"
SPEECH_VALUES = {
    "model": "second", "voice": "high", "normalize": False, "ssml": False, "loudness": -20.0,
}  # fmt: skip
NEEDS = {"language": {"verify": True}}
"""Otherwise a language that is not text is only a warning."""
PLAIN_SPEECH = [name for name in SPEECH if name != "lexicon"]
"""The command takes a lexicon as a file."""
PLAIN_TRANSCRIBING = [name for name in TRANSCRIBING if name != "known_speakers"]


@pytest.fixture(scope="module")
def ways():
    with (
        tone_backends() as asked,
        closing(EndpointHandler(**SETTINGS, models=MODELS)) as handler,
        in_thread(handler.kit) as live,
    ):
        live.handler, live.asked = handler, asked
        yield live


@pytest.fixture
def transcribed(monkeypatch):
    """The options of each transcription. It goes on without them, so it needs no speaker model."""
    asked, stream = [], TranscriptionTask.stream

    def spy(runtime, source, options, transcript, *_):
        asked.append(options)
        return stream(runtime, source, TranscribeOptions(), transcript)

    monkeypatch.setattr(TranscriptionTask, "stream", spy)
    return asked


def transcribing_value(name):
    return OWN_VALUES.get(name) or BY_KIND[TRANSCRIBING[name].kind]


def as_read(option, value):
    return (value,) if option.field.default == () else value


def flag(name):
    return "--" + name.replace("_", "-")


def run(*command, values):
    flags = [
        {True: flag(name), False: flag(f"no_{name}")}.get(value, f"{flag(name)}={value}")
        for name, value in values.items()
    ]
    app([*map(str, command), *flags], standalone_mode=False)


def flat(options):
    values = asdict(options)
    return values | values.get("sampling", {})


def speech(ways, **body):
    return ways.post("/v1/audio/speech", json={"input": "Hi", "response_format": "pcm"} | body)


def form(ways, path="/v1/audio/transcriptions", **data):
    return ways.post(path, files={"file": CLIP}, data={"response_format": "verbose_json"} | data)


@pytest.mark.parametrize("name", PLAIN_SPEECH)
def test_a_speech_option_reaches_the_model_from_every_way_in(name, ways, tmp_path, monkeypatch):
    value = SPEECH_VALUES[name] if name in SPEECH_VALUES else BY_KIND[SPEECH[name].kind]
    assert value != SPEECH[name].field.default
    values = {name: value} | NEEDS.get(name, {})
    request = {"inputs": "Hi", "parameters": values}
    ways.asked.clear()
    ways.kit.speak("Hi", **values)
    list(ways.kit.stream("Hi", **values))
    replies = [ways.handler(request), ways.post("/predict", json=request).json()]
    assert not [text for reply in replies for text in reply["warnings"] if "ignored" in text]
    assert "ignored" not in speech(ways, **values).headers.get("x-speechkit-warnings", "")
    if name == "timestamps":
        values = {name: tmp_path / "a.srt"}
    command = ["say", "Hi", "--tts-model", "tones", "--models", MODELS, "-o", tmp_path / "a.wav"]
    monkeypatch.setenv("SPEECHKIT_ASR_ENGINE", "none")
    run(*command, values=values)
    assert [flat(options)[name] for options in ways.asked] == [as_read(SPEECH[name], value)] * 6


@pytest.mark.parametrize("name", PLAIN_TRANSCRIBING)
def test_a_transcribing_option_reaches_the_task_from_every_way_in(
    name, ways, transcribed, tmp_path
):
    values = {name: (value := transcribing_value(name))}
    assert value != TRANSCRIBING[name].field.default
    ways.kit.transcribe(CLIP, **values)
    assert ways.handler({"inputs": CLIP, "parameters": values})["warnings"] == []
    assert ways.post("/", data=CLIP, params=values).json()["warnings"] == []
    assert "warnings" not in form(ways, **values).json()
    assert form(ways, "/api/v1/audio/transcriptions", **values).ok
    (file := tmp_path / "a.wav").write_bytes(CLIP)
    run("transcribe", file, "--asr-model", "parrot", "-o", tmp_path / "a.txt", values=values)
    assert [flat(options)[name] for options in transcribed] == [
        as_read(TRANSCRIBING[name], value)
    ] * 6


LISTS = [
    pytest.param(declaration, name, id=f"{declaration.__name__}-{name}")
    for declaration in (TranscribeOptions, DubOptions)
    for name, option in declaration.declared().items()
    if option.kind is list
]


@pytest.mark.parametrize(("declaration", "name"), LISTS)
def test_a_list_may_be_repeated_or_have_commas(declaration, name, ways, monkeypatch, tmp_path):
    read, build = [], declaration.of

    def note_and_stop(values):
        read.append(getattr(build(values), name))
        raise SpeechKitError("That is far enough.")

    monkeypatch.setattr(declaration, "of", note_and_stop)
    is_dub = declaration is DubOptions
    path = "/v1/audio/dubbing" if is_dub else "/v1/audio/transcriptions"
    for data in ({name: "fr, yo"}, {name: ["fr", "yo"]}, {f"{name}[]": ["fr", "yo"]}):
        ways.post(path, files={"file": ("a.wav", CLIP)}, data=data)
    command = ["dub", "--to", "en"] if is_dub else ["transcribe"]
    for flags in ([flag(name), "fr, yo"], [flag(name), "fr", flag(name), "yo"]):
        with pytest.raises(SpeechKitError, match="far enough"):
            run(*command, tmp_path / "a.wav", *flags, values={})
    assert read == ["fr,yo" if name == "language" else ("fr", "yo")] * 5


def test_a_new_list_option_needs_no_edit_to_any_front_end(tmp_path):
    """A copy of the package declares one for each task, and the tests above run on that copy."""
    package = shutil.copytree(Path(speechkit.__file__).parent, tmp_path / "speechkit")
    source = (file := package / "core" / "options.py").read_text()
    line = '    slogans: Annotated[TextList, Field(description="Some more texts.")] = ()\n'
    classes = r"(class (?:Speech|Transcribe|Dub)Options\(Options\):\n(?:.+\n)+)"
    source, count = re.subn(classes, lambda found: found[1] + line, source)
    assert count == 3
    file.write_text(source)
    arguments = [__file__, "-n0", "-q", "-p", "no:cacheprovider", "-k", "slogans or openapi"]
    arguments += ["--basetemp", str(tmp_path / "inner")]
    program = f"import speechkit, pytest; raise SystemExit(pytest.main({arguments!r}))"
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0 and "6 passed" in result.stdout, result.stdout + result.stderr


def test_known_speakers_reach_the_task_in_each_way_s_spelling(ways, transcribed, tmp_path):
    lists = {"known_speaker_names": ["Ada"], "known_speaker_references": [b64(CLIP)]}
    ways.kit.transcribe(CLIP, known_speakers={"Ada": CLIP})
    ways.handler({"inputs": CLIP, "parameters": lists})
    form(ways, **lists)
    (file := tmp_path / "a.wav").write_bytes(CLIP)
    run("transcribe", file, "--asr-model", "parrot", values={"speaker": f"Ada={file}"})
    assert [options.known_speakers for options in transcribed] == [(("Ada", CLIP),)] * 4


def test_openapi_and_the_help_describe_every_option(ways):
    document = ways.get("/openapi.json").json()

    def body(path):
        content = document["paths"][path]["post"]["requestBody"]["content"]
        return content["application/json"]["schema"]["properties"]

    parameters = body("/predict")["parameters"]["properties"]
    in_form = document["components"]["schemas"]["TranscriptionForm"]["properties"]
    assert {*SPEECH, *PLAIN_TRANSCRIBING, "num_beams", "speaker"} <= parameters.keys()
    assert {"type": "array", "items": {"type": "string"}} in parameters["languages"]["anyOf"]
    assert all(field["description"] for field in parameters.values())
    commands = get_command(app).commands
    for declared, properties, command in (
        (
            {name: SPEECH[name] for name in PLAIN_SPEECH if name != "timestamps"},
            body("/v1/audio/speech"),
            "say",
        ),
        ({name: TRANSCRIBING[name] for name in PLAIN_TRANSCRIBING}, in_form, "transcribe"),
    ):
        helps = {parameter.name: parameter.help for parameter in commands[command].params}
        for name, option in declared.items():
            assert properties[name]["description"] == helps[name] == option.field.description
            default = option.field.default
            assert properties[name].get("default") == ([] if default == () else default)
    assert {"minimum": 0.25, "maximum": 4}.items() <= parameters["speed"].items()
    assert {"minimum": 0, "maximum": 2}.items() <= parameters["temperature"]["anyOf"][0].items()


def test_type_checkers_are_told_of_the_same_options():
    assert SpeakArguments.__annotations__.keys() == SPEECH.keys()
    assert TranscribeArguments.__annotations__.keys() == TRANSCRIBING.keys()
    for name in PLAIN_TRANSCRIBING:
        TypeAdapter(TranscribeArguments.__annotations__[name]).validate_python(
            transcribing_value(name), strict=True
        )


@pytest.mark.parametrize("name", SPEECH)
def test_a_wrong_type_is_refused_in_the_caller_s_own_words(name, ways):
    values = {name: [5]} | NEEDS.get(name, {})
    with pytest.raises(SpeechKitError, match=f"^{name} must be") as caught:
        ways.kit.speak("Hi", **values)
    assert (caught.value.code, caught.value.param) == ("invalid_request", name)
    error = speech(ways, **values).json()["error"]
    assert error["param"] == name and error["message"].startswith(f"{name} must be")
    legacy = ways.handler({"inputs": "Hi", "parameters": values})["error"]
    assert legacy.startswith(f"parameters.{name} must be")


@pytest.mark.parametrize(
    "body",
    [
        {"speed": "fast"},
        {"speed": 9},
        {"input": "\u200b"},
        {"input": "\ud800"},
        {"input": "a" * 20_001, "stream": False},
        {"mode": "sing"},
        {"reference_audio": 5},
        {"method": "m3", "reference_audio": "AAAA"},
        {"response_format": "midi"},
        {"speaker": "a" * 1001},
    ],
    ids=lambda body: next(iter(body)),
)
def test_openai_callers_hear_only_of_fields_that_they_sent(body, ways):
    error = speech(ways, **body).json()["error"]
    assert error["param"] == next(iter(body))
    assert not re.search(r"parameters\.|inputs", error["message"])


def test_their_warnings_too(ways):
    warnings = speech(ways, sped=2, top_k=2.5, language="yo").headers["x-speechkit-warnings"]
    assert "sped was ignored: did you mean speed?" in warnings and "parameters." not in warnings


def test_an_alias_is_named_as_it_was_sent(ways):
    assert ways.handler({"inputs": CLIP, "parameters": {"num_beams": 99}}) == {
        "error": "num_beams must be between 1 and 10."
    }
    for data in ({"max_completion_tokens": 0}, {"n": 99, "use_beam_search": True}):
        error, name = form(ways, **data).json()["error"], next(iter(data))
        assert error["param"] == name and error["message"].startswith(f"{name} must be")
    with pytest.raises(SpeechKitError, match=r"^--top-p must be within"):
        run("say", "Hi", values={"top_p": 2})


def test_python_s_mistakes(ways):
    with pytest.raises(SpeechKitError, match=r"^speed must be a number, not 'fast'"):
        ways.kit.speak("Hi", speed="fast")
    with pytest.raises(SpeechKitError, match=r"^sped is not one of .*speed"):
        ways.kit.speak("Hi", sped=2)
    for text in (None, b"Hi", " "):
        with pytest.raises(SpeechKitError, match=r"^text "):
            ways.kit.speak(text)


def test_of_several_faults_the_handler_names_the_one_that_the_legacy_handler_did(ways):
    parameters = {"top_p": 0, "top_k": 0, "repetition_penalty": 0, "max_new_tokens": 0}
    for name in [*parameters]:
        request = {"inputs": "Hi", "parameters": {"temperature": -1, "task": "sing"} | parameters}
        assert ways.handler(request)["error"].startswith(f"{name} must be")
        del parameters[name]


def test_the_declarations_refuse_what_they_do_not_declare():
    with pytest.raises(SpeechKitError, match=r"^sped is not one of"):
        SpeechOptions(sped=2)
    with pytest.raises(SpeechKitError):
        SamplingOptions(0.6, 0.9, -1, 100, 1.1, None, "extra")


def test_an_empty_text_is_no_option_and_openai_s_default_voice_yields_to_speaker(ways):
    ways.asked.clear()
    assert speech(ways, voice="alloy", speaker="high", translate_to="").ok
    assert [(options.voice, options.translate_to) for options in ways.asked] == [("high", None)]
