"""Lists what a program may rely on, a fact on each line.

`python tests/public_names.py`, with a release's tree on PYTHONPATH, writes that release's list.
"""

import inspect
from dataclasses import MISSING, fields, is_dataclass
from importlib import import_module
from typing import get_origin

from typer.main import get_command

import speechkit
from speechkit.cli import app
from speechkit.server.app import create_app

MODULES = {
    "handler": ["EndpointHandler"],
    "speechkit": speechkit.__all__,
    "speechkit.cli": ["main"],
    "speechkit.core.errors": [
        "SpeechKitError", "InvalidRequestError", "LimitError", "TooLargeError", "NotFoundError",
        "ConflictError", "StoreError", "UnsupportedError", "SetupError", "EngineError", "ChatError",
        "NoAudioError",
    ],
    "speechkit.core.settings": ["Settings"],
    "speechkit.core.speech": ["ClonedVoice", "VoicePair", "Check", "Sampling", "SpeechOptions",
        "CloneMethod", "FinishReason", "Samples"],
    "speechkit.core.transcript": ["Transcript", "Segment", "Word", "Abilities"],
    "speechkit.deploy.ray": ["build"],
    "speechkit.handler": ["EndpointHandler"],
    "speechkit.kit": ["SpeechKit", "SpeakArguments", "TranscribeArguments"],
    "speechkit.pipelines.speech": ["Speech", "SpeechReport", "SpokenPart"],
    "speechkit.pipelines.stream": ["SpeechStream", "TranscriptStream"],
    "speechkit.server.app": ["create_app"],
    "speechkit.voices": ["StoredVoice", "VoiceStore"],
}  # fmt: skip


def public_names():
    for module, names in MODULES.items():
        for name in names:
            yield f"from {module} import {name}"
            yield from _members(name, getattr(import_module(module), name))
    yield from _flags()
    yield from _routes()


def _members(name, value):
    if get_origin(value):  # A type alias.
        return
    if not inspect.isclass(value):
        yield from _arguments(name, value)
    elif issubclass(value, Exception):
        yield f"{name}.code = {value.code}"
        yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:])
        yield from _arguments(name, value.__init__)
    elif issubclass(value, dict):
        yield from (f"{name}[{key}]" for key in value.__annotations__)
    elif value is speechkit.Settings:
        for key, field in value.model_fields.items():
            yield f"Settings.{key} = {field.get_default(call_default_factory=True)!r}"
    else:
        for place, field in enumerate(fields(value) if is_dataclass(value) else ()):
            is_plain = field.default is not MISSING and not is_dataclass(field.default)
            yield f"{name}.{field.name}, at {place}" + (f" = {field.default!r}" if is_plain else "")
        for key, member in inspect.getmembers(value):
            is_own = getattr(getattr(member, "fget", member), "__module__", "") or ""
            is_special = key in ("__init__", "__call__", "__enter__", "__iter__", "__aiter__")
            is_listed = not key.startswith("_") or (is_special and not is_dataclass(value))
            if is_own.startswith("speechkit") and is_listed and not is_dataclass(member):
                yield f"{name}.{key}"
                yield from _arguments(f"{name}.{key}", member) if callable(member) else ()


def _arguments(name, function):
    for place, argument in enumerate(inspect.signature(function).parameters.values()):
        where = place if argument.kind == argument.POSITIONAL_OR_KEYWORD else argument.kind.name
        default = "" if argument.default is argument.empty else f" = {argument.default!r}"
        yield f"{name}({argument.name}{default}), at {where}"


def _flags():
    for name, command in get_command(app).commands.items():
        for parameter in command.params:
            kind = "switch" if getattr(parameter, "is_flag", False) else "value"
            yield from (f"speechkit {name} {flag}: {kind}" for flag in parameter.opts)


def _routes():
    with speechkit.SpeechKit() as kit:
        document = create_app(kit).openapi()

    def properties(schema, prefix=""):
        if "$ref" in schema:
            schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        for key, inner in schema.get("properties", {}).items():
            yield prefix + key
            yield from properties(inner, f"{prefix}{key}.")

    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield (route := f"{method.upper()} {path}")
            for body in operation.get("requestBody", {}).get("content", {}).values():
                yield from (f"{route} takes {key}" for key in properties(body["schema"]))


if __name__ == "__main__":
    print(*dict.fromkeys(public_names()), sep="\n")
