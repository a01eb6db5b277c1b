from pathlib import Path

import pytest

from speechkit import Settings, SpeechKit
from speechkit.core import settings
from speechkit.core.errors import SetupError


@pytest.fixture
def warnings_for(monkeypatch, caplog):
    monkeypatch.setattr(settings, "_reported", set())
    monkeypatch.setattr(settings.logger, "handlers", [caplog.handler])
    monkeypatch.setattr(settings.logger, "propagate", False)

    def warnings(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        for _ in range(2):
            SpeechKit().close()
        return caplog.messages

    return warnings


def test_an_unknown_variable_draws_one_warning_without_its_value(warnings_for):
    assert warnings_for(SPEECHKIT_APIKEY="secret", SPEECHKIT_COLOUR="red", speechkit_port="1") == [
        "SPEECHKIT_APIKEY is not a setting, and was ignored. Did you mean SPEECHKIT_API_KEY?",
        "SPEECHKIT_COLOUR is not a setting, and was ignored.",
        "speechkit_port is not a setting, and was ignored. Did you mean SPEECHKIT_PORT?",
    ]


def test_variables_that_something_reads_draw_none(warnings_for):
    names = "HOST", "PORT", "TEST_ORPHEUS", "ENGINE_OWNER", "max_streams"
    assert warnings_for(speechkit_tuned="1", **{f"SPEECHKIT_{name}": "1" for name in names}) == []


@pytest.mark.parametrize("service", ["SPEECHKIT", "SPEECHKIT_GPU"])
def test_what_kubernetes_injects_draws_none(warnings_for, service):
    names = "SERVICE_HOST SERVICE_PORT SERVICE_PORT_HTTP PORT PORT_8000_TCP PORT_8000_TCP_ADDR"
    assert warnings_for(**{f"{service}_{name}": "1" for name in names.split()}) == []


@pytest.mark.parametrize(
    "models",
    [
        "ada=/a=b/c,/run/lr=1,you/model",
        " ada = /a=b/c ,\r\n /run/lr=1,\nyou/model,",
        '["ada=/a=b/c", "/run/lr=1", "you/model"]',
        [("ada", Path("/a=b/c")), Path("/run/lr=1"), "you/model"],
        {"ada": "/a=b/c", "/run/lr=1": "/run/lr=1", "you/model": None},
    ],
)
def test_models_as_people_list_them(models):
    listed = Settings.load(models=models).models
    assert listed == (("ada", "/a=b/c"), ("/run/lr=1", "/run/lr=1"), ("you/model", "you/model"))


def test_the_lists_survive_being_passed_on(monkeypatch):
    monkeypatch.setenv("SPEECHKIT_API_KEYS", "acme=one==,acme=two")
    first = Settings.load(
        models="a=b", voice_aliases={"Nova": "Ada"}, cors_origins="http://é.test:80"
    )
    assert Settings.load(**first.model_dump()) == first
    assert [key.get_secret_value() for _, key in first.api_keys] == ["one==", "two"]
    assert first.cors_origins == ("http://xn--9ca.test",) and "one==" not in repr(first)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("api_keys", "s3cret", "entry 1 must be name=key"),
        ("api_keys", "a=k,s3cret==", "entry 2 must be name=key"),
        ("api_keys", "=s3cret", "needs a name"),
        ("api_keys", "a=s3cret,b=s3cret", "the same key"),
        ("api_keys", "a=main", "is SPEECHKIT_API_KEY"),
        ("api_keys", " , ", "holds no name=key"),
        ("models", "a=b,a=c", "'a' is there twice"),
        ("models", "a=", "name=id-or-path"),
        ("models", 5, "a list"),
        ("voice_aliases", "nova", "alias=voice"),
        ("voice_aliases", "nova=a,Nova=b", "twice"),
        ("cors_origins", "app.example", "not an origin"),
        ("cors_origins", "https://app.example/page", "not an origin"),
        ("cors_origins", "https://*.example", "not an origin"),
    ],
)
def test_a_wrong_list_is_named_and_no_key_is_shown(name, value, cause):
    with pytest.raises(SetupError, match=f"SPEECHKIT_{name.upper()}: .*{cause}") as raised:
        Settings.load(api_key="main", **{name: value})
    assert "s3cret" not in str(raised.value)
