import pytest

from speechkit import SpeechKit
from speechkit.core import settings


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
