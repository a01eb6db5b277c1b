"""What the user pages show exists: Python names, commands, flags, routes and settings.

Each check yields every name of its kind in a text, and whether it exists. tests/test_docs.py runs
the examples, but not the prose and the tables around them.
"""

import ast
import inspect
import pkgutil
import re
from functools import cache
from importlib.util import find_spec
from typing import get_args, get_origin, get_type_hints

import pytest
import typer.main

import speechkit
from speechkit import Dub, EndpointHandler, Settings, Speech, SpeechKit, SpeechKitError, Transcript
from speechkit.cli import app as cli
from speechkit.core.settings import SERVE_VARIABLES, variable
from speechkit.server.app import create_app
from tests.helpers import ROOT

DOCS = sorted(set(ROOT.glob("docs/*.md")) - {ROOT / "docs/development.md"})
PAGES = [ROOT / "README.md", ROOT / "model_card.md", *DOCS]
FENCE = re.compile(r"(?ms)^```(\w*).*?\n(.*?)^```")
CLASSES = {"kit": SpeechKit, "speech": Speech, "transcript": Transcript, "dub": Dub}
OTHERS_NAMES = {
    "ElevenLabs", "InferenceClient", "Origin", "merge_and_unload", "save_pretrained_merged",
    "auto_mode", "preferred_alignment", "stt", "use_realtime", "use_tts_aligned_transcript",
    "AssertionError", "AudioInput", "StreamedAudioInput", "Hindi", "--http-host",
    "cloning_features", "/repository",
}  # fmt: skip
"""These look like ours, and belong to other libraries, a prompt, the wire or the container."""


def spans(text):
    """The code in backquotes, outside the fenced examples."""
    return re.findall(r"`([^`]+)`", FENCE.sub("", text))


def about_python(text):
    return "".join(re.findall(r"(?ms)^#+ Python$(.*?)(?=^##|\Z)", text))


def expressions(codes):
    for code in codes:
        try:
            yield ast.parse(code.removeprefix("await "), mode="eval").body
        except SyntaxError:
            continue


def has_member(owner, name):
    """Fields count too, and so do the attributes that a constructor sets."""
    if hasattr(owner, name) or name in get_type_hints(owner):
        return True
    return bool(re.search(rf"\bself\.{name}\b[^=\n]*= ", inspect.getsource(owner)))


def keywords_of(function):
    if function in (SpeechKit, EndpointHandler):
        return {*Settings.model_fields, *inspect.signature(function).parameters}
    hints = get_type_hints(function).values()
    unpacked = [get_args(hint)[0] for hint in hints if "Unpack" in str(get_origin(hint))]
    return {*inspect.signature(function).parameters}.union(*map(get_type_hints, unpacked))


def members(node, owners):
    """Checks `name` or `name(keyword=...)` on the first of these owners that has the name."""
    called = node.func if isinstance(node, ast.Call) else node
    name = called.attr if isinstance(called, ast.Attribute) else called.id
    owner = next((owner for owner in owners if has_member(owner, name)), None)
    yield name, owner is not None
    for keyword in getattr(node, "keywords", ()) if owner else ():
        yield f"{name}({keyword.arg}=)", keyword.arg in keywords_of(getattr(owner, name))


def imports(text):
    listed = re.findall(r"from (speechkit[\w.]*) import ([\w, ]+)", text)
    paths = [f"{module}:{name.strip()}" for module, names in listed for name in names.split(",")]
    paths += re.findall(r"\bspeechkit[\w.]+:\w+|\bspeechkit\.__\w+", text)
    paths += [f"speechkit:{name}" for name in re.findall(r"\b[Aa]n? `([A-Z][a-z]\w+)`", text)]
    for path in paths:
        try:
            yield path, pkgutil.resolve_name(path) is not None
        except (ImportError, AttributeError):
            yield path, path.partition(":")[2] in OTHERS_NAMES


def calls_and_attributes(text):
    # Elsewhere, `dub.done` may be an event and `speech.wav` a file.
    for roots, part in (({"kit"}, text), (CLASSES.keys() - {"kit"}, about_python(text))):
        for node in expressions(spans(part)):
            match node.func if isinstance(node, ast.Call) else node:
                case ast.Attribute(ast.Name(root)) if root in roots:
                    yield from members(node, [CLASSES[root]])
    for node in expressions(spans(text)):
        match node:
            case ast.Call(ast.Name(name)) if name not in OTHERS_NAMES:
                yield from members(node, [*CLASSES.values(), EndpointHandler, speechkit])


def tables_of_calls(text):
    """A row has members of `SpeechKit`, and may go on "A `Class`, with `this` and `that`"."""
    for table in re.findall(r"(?m)^\| Call \|.*\n\|---.*\n((?:\|.*\n)+)", text):
        for calls, result in re.findall(r"(?m)^\|(.*?)\|(.*)", table):
            for node in expressions(spans(calls)):
                yield from members(node, [SpeechKit])
            if found := re.match(r" A `(\w+)`, with (.*)", result):
                for node in expressions(spans(found[2])):
                    yield from members(node, [getattr(speechkit, found[1], object)])


def lone_names(text):
    """Keywords with no call, the tables of options, and any bare name in a section on Python."""
    methods = [method for _, method in inspect.getmembers(SpeechKit, inspect.isfunction)]
    keywords = OTHERS_NAMES.union(*map(keywords_of, [SpeechKit, *methods]))
    for span in spans(text):
        if found := re.fullmatch(r"(\w+)=(|True|False|None|[\"{\[].*)", span):
            yield span, found[1] in keywords
    for table in re.findall(r"(?m)^\| Option \| Default .*\n((?:\|.*\n)+)", text):
        for name in spans(" ".join(re.findall(r"(?m)^\|(.*?)\|", table))):
            yield name, name in keywords
    line = get_args(get_type_hints(Dub)["lines"])[0]
    owners = [*CLASSES.values(), line, SpeechKitError]
    for node in expressions(spans(about_python(text))):
        if isinstance(node, ast.Name) and not {node.id} & {*keywords, *speechkit.__all__}:
            yield from members(node, owners)


@cache
def flags_by_command():
    group = typer.main.get_command(cli)
    return {
        name: {"--help", *(flag for p in command.params for flag in (*p.opts, *p.secondary_opts))}
        for name, command in {"": group, **group.commands}.items()
    }


def flags_in(arguments):
    unquoted = re.sub(r"\"[^\"]*\"|'[^']*'", "", arguments)
    return re.findall(r"(?<!\S)(?:--[a-z][\w-]*|-[a-z](?!\S))", re.split(r"[|#;&]", unquoted)[0])


def flags_of_scripts(files):
    return {"--help", *re.findall(r'"(--[\w-]+)"', "".join(file.read_text() for file in files))}


def commands_and_flags(text):
    commands = flags_by_command()
    examples = "\n".join(code for kind, code in FENCE.findall(text) if kind != "python")
    for line in [*examples.replace("\\\n", " ").splitlines(), *spans(text)]:
        start = r"(?:^|\| )(?:\w+=\S+ )*(?:speechkit|scripts/run) ([a-z]\w*|)(?=(.*))"
        for name, arguments in re.findall(start, line):
            yield f"speechkit {name}", name in commands
            for flag in flags_in(arguments):
                yield f"speechkit {name} {flag}", flag in commands.get(name, ())
        for module, arguments in re.findall(r"python -m (scripts[a-z_.]+)(?!\S)(.*)", line):
            yield module, (spec := find_spec(module)) is not None
            for flag in flags_in(arguments) if spec else ():
                yield f"{module} {flag}", flag in flags_of_scripts([ROOT / spec.origin])
    # A flag with no command is any command's, or a script's on a page that names scripts.
    known = OTHERS_NAMES.union(*commands.values())
    if "python -m scripts" in text:
        known |= flags_of_scripts(ROOT.glob("scripts/*/*.py"))
    for span in spans(text):
        if span.startswith("-") or span.split()[0] in commands:
            yield from ((flag, flag in known) for flag in flags_in(span))


@cache
def served_routes():
    with SpeechKit() as kit:
        return [(each.path_format, getattr(each, "methods", ())) for each in create_app(kit).routes]


def routes(text):
    shown = [re.match(r"(?:([A-Z]+) )?(/[^\s?]*)", span) for span in spans(text)]
    shown += re.finditer(r"(?:-X (\w+) )?\w+://(?:127.0.0.1:8000|YOUR-ENDPOINT)(/[\w/-]+)", text)
    for method, path in (found.groups() for found in shown if found):
        served = [each for each, methods in served_routes() if not method or method in methods]
        exists = any(re.fullmatch(re.sub(r"{\w+}", "[^/]+", each), path) for each in served)
        if not method:  # Prose also names a group of routes by its start, and one by its end.
            start = path.rstrip("./") + "/"
            exists |= any(each.startswith(start) or each.endswith(path) for each in served)
        yield f"{method or ''} {path}".strip(), exists or path in OTHERS_NAMES


def settings(text):
    known = {*map(variable, Settings.model_fields), *SERVE_VARIABLES}
    return ((name, name in known) for name in re.findall(r"\bSPEECHKIT_[A-Z0-9_]+", text))


CHECKS = [
    imports, calls_and_attributes, tables_of_calls, lone_names, commands_and_flags, routes,
    settings,
]  # fmt: skip


@pytest.mark.parametrize("check", CHECKS)
def test_what_the_pages_show_exists(check):
    found = [(page.name, *each) for page in PAGES for each in check(page.read_text())]
    assert found, "The pages have changed their form, and this check reads nothing."
    missing = [f"{page}: {name}" for page, name, exists in found if not exists]
    assert not missing, ", ".join(missing)


TABLE = "| Call | Result |\n|---|---|\n"


@pytest.mark.parametrize(
    ("check", "text", "missing"),
    [
        (imports, "from speechkit import SpeechKit, Kit", "speechkit:Kit"),
        (imports, "serve run speechkit.deploy.rays:build", "speechkit.deploy.rays:build"),
        (imports, "It raises a `SpeechError`.", "speechkit:SpeechError"),
        (calls_and_attributes, "`kit.voices` and `kit.speakers`", "speakers"),
        (calls_and_attributes, "`kit.speak(text, top_p=0.9, pitch=2)`", "speak(pitch=)"),
        (calls_and_attributes, '`SpeechKit(tts_model="a", tts="b")`', "SpeechKit(tts=)"),
        (calls_and_attributes, "`close()` or `await asay(text)`", "asay"),
        (calls_and_attributes, "## Python\n`dub.lines` and `dub.rows`", "rows"),
        (tables_of_calls, TABLE + "| `voices`, `speakers` | Names |\n", "speakers"),
        (tables_of_calls, TABLE + "| `speak(t)` | A `Speech`, with `samples`, `text` |\n", "text"),
        (lone_names, "`live=False` or `fast=True`", "fast=True"),
        (lone_names, "| Option | Default |\n|---|---|\n| `speed`, `pitch` | 1 |\n", "pitch"),
        (lone_names, "## Python\nA line has `original_start` and `pitch`.", "pitch"),
        (commands_and_flags, "`speechkit speak`", "speechkit speak"),
        (commands_and_flags, "```sh\nspeechkit say Hi \\\n  --gpu L4\n```", "speechkit say --gpu"),
        (commands_and_flags, "`--overwrite` or `--force`", "--force"),
        (commands_and_flags, "`python -m scripts.accuracy.cer`", "scripts.accuracy.cer"),
        (commands_and_flags, "`python -m scripts.accuracy.wer --x`", "scripts.accuracy.wer --x"),
        (routes, "`GET /health` and `DELETE /health`", "DELETE /health"),
        (routes, "`/v1/realtime` and `/v1/video/...`", "/v1/video/..."),
        (routes, "curl http://127.0.0.1:8000/v1/audio/speak", "/v1/audio/speak"),
        (settings, "`SPEECHKIT_PORT` and `SPEECHKIT_SPEED=2`", "SPEECHKIT_SPEED"),
    ],
)
def test_each_check_finds_a_name_that_does_not_exist(check, text, missing):
    assert [name for name, exists in check(text) if not exists] == [missing]
