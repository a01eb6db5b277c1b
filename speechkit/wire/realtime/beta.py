"""The beta dialect, to and from GA."""

from typing import Any

from speechkit.wire.fields import Json

GA_FORMATS = {"pcm16": "audio/pcm", "g711_ulaw": "audio/pcmu", "g711_alaw": "audio/pcma"}
BETA_FORMATS = {ga: beta for beta, ga in GA_FORMATS.items()}
BETA_EVENTS = {"conversation.item.added": "conversation.item.created"} | {
    f"response.output_{name}.{step}": f"response.{name}.{step}"
    for name in ("audio", "audio_transcript", "text")
    for step in ("delta", "done")
}
GA_PATHS = {
    "modalities": ("output_modalities",),
    "max_response_output_tokens": ("max_output_tokens",),
    "input_audio_format": ("audio", "input", "format"),
    "input_audio_transcription": ("audio", "input", "transcription"),
    "turn_detection": ("audio", "input", "turn_detection"),
    "output_audio_format": ("audio", "output", "format"),
    "voice": ("audio", "output", "voice"),
    "speed": ("audio", "output", "speed"),
}


def session_from_beta(session: Json) -> Json:
    """The session with each beta field moved to where GA has it. Many clients mix the two."""
    moved = {key: value for key, value in session.items() if key not in GA_PATHS}
    for key in session.keys() & GA_PATHS.keys():
        value = session[key]
        if key.endswith("_format") and isinstance(value, str):
            value = {"type": GA_FORMATS.get(value, value)}
        moved = _with(moved, GA_PATHS[key], value)
    return moved


def to_beta(event: Json) -> Json | None:
    """The event in the beta dialect, or None if beta has no such event."""
    if event["type"] == "conversation.item.done":
        return None
    event = event | {"type": BETA_EVENTS.get(event["type"], event["type"])}
    if session := event.get("session"):
        if session["type"] == "transcription":
            event["type"] = event["type"].replace("session.", "transcription_session.")
        event["session"] = _flat({key: value for key, value in session.items() if key != "type"})
    if item := event.get("item"):
        event["item"] = _item(item)
    if response := event.get("response"):
        event["response"] = _flat(response) | {"output": list(map(_item, response["output"]))}
    return event


def _with(values: Any, path: tuple[str, ...], value: Any) -> Any:
    if not path:
        return value
    if not isinstance(values, dict):
        return values  # It is refused when it is checked.
    return values | {path[0]: _with(values.get(path[0]) or {}, path[1:], value)}


def _flat(values: Json) -> Json:
    flat = {
        key: value for key, value in values.items() if key not in ("audio", "output_modalities")
    }
    for key, (*parents, name) in GA_PATHS.items():
        holder = values
        for parent in parents:
            holder = holder.get(parent, {})
        if name in holder:
            flat[key] = BETA_FORMATS[holder[name]["type"]] if name == "format" else holder[name]
    if "audio" in flat.get("modalities", ()):
        flat["modalities"] = ["text", "audio"]
    return flat


def _item(item: Json) -> Json:
    if "content" not in item:
        return item
    parts = [part | {"type": part["type"].removeprefix("output_")} for part in item["content"]]
    return item | {"content": parts}
