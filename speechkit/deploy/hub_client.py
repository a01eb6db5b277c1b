"""Logging in to Hugging Face, and putting its refusals into words."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from huggingface_hub import HfApi, constants, get_session, get_token
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError
from huggingface_hub.utils import hf_raise_for_status  # type: ignore[attr-defined]

from speechkit.core.errors import SetupError, SpeechKitError, describe

LOG_IN = "Run `hf auth login`, or set HF_TOKEN."


def log_in() -> tuple[HfApi, str]:
    """A client with the user's token, and the user's name."""
    if not (token := get_token()):
        raise SetupError(f"There is no Hugging Face token. {LOG_IN}")
    api = HfApi(token=token)
    with hub_errors("log in", if_refused=f"The token is not valid. {LOG_IN}"):
        return api, api.whoami()["name"]


def call_endpoints_api(api: HfApi, method: str, path: str, body: Any = None) -> Any:
    """Calls a route for which some supported version of huggingface_hub has no method."""
    url = f"{constants.INFERENCE_ENDPOINTS_ENDPOINT}/{path}"
    headers = {"Authorization": f"Bearer {api.token}"}
    response = get_session().request(method, url, headers=headers, json=body, timeout=30)
    hf_raise_for_status(response)
    return response.json()


def status_of(error: Exception) -> int | None:
    """The HTTP status, whichever HTTP library this version of huggingface_hub uses."""
    return getattr(getattr(error, "response", None), "status_code", None)


@contextmanager
def hub_errors(action: str, if_refused: str, secrets: Iterable[str] = ()) -> Iterator[None]:
    try:
        yield
    except SpeechKitError:
        raise
    except Exception as error:
        if isinstance(error, GatedRepoError):
            cause = "It is gated. Accept its terms on the Hub, with this token's account."
        elif isinstance(error, RepositoryNotFoundError):
            cause = "It does not exist, or it is private and this token cannot see it."
        else:
            cause = describe(error)
            if status_of(error) in (401, 403):
                cause = f"{if_refused} ({getattr(error, 'server_message', None) or cause})"
        raise SetupError(f"Could not {action}. {redact(secrets, cause)}") from None


def redact(secrets: Iterable[str], message: str) -> str:
    """A refusal may quote the request."""
    for secret in sorted(secrets, key=len, reverse=True):
        for form in (secret, repr(secret)[1:-1], json.dumps(secret)[1:-1]):
            message = message.replace(form, "***")
    return message
