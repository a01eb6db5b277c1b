"""Conversation items, from and to the wire."""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from speechkit.converse.history import ConversationItem
from speechkit.core.errors import InvalidRequestError
from speechkit.core.ids import new_id
from speechkit.core.speech import Samples
from speechkit.text.words import join_texts
from speechkit.wire.fields import Json
from speechkit.wire.realtime.audio import AudioIn
from speechkit.wire.realtime.session import Format, validate

Name = Annotated[str, Field(min_length=1, max_length=128)]


class _ContentPart(BaseModel):
    type: Literal["input_text", "output_text", "text", "input_audio", "output_audio", "audio"]
    text: str | None = None
    transcript: str | None = None
    audio: str | None = None


class _Head(BaseModel):
    type: Literal["message", "function_call", "function_call_output"] = "message"
    id: Name | None = None


class _Message(BaseModel):
    role: Literal["system", "user", "assistant"]
    content: Annotated[list[_ContentPart], Field(min_length=1, max_length=100)]


class _FunctionCall(BaseModel):
    call_id: Name | None = None
    name: Name
    arguments: str


class _FunctionOutput(BaseModel):
    call_id: Name
    output: str


def read_item(
    value: object, format: Format, param: str = "item"
) -> tuple[ConversationItem, Samples | None]:
    """The item, and any audio that is still to be transcribed into it."""
    head = validate(_Head, value, param)
    id = head.id or new_id("item")
    if head.type == "function_call":
        call = validate(_FunctionCall, value, param)
        call_id = call.call_id or new_id("call")
        return ConversationItem("call", call.arguments, id, call_id=call_id, name=call.name), None
    if head.type == "function_call_output":
        result = validate(_FunctionOutput, value, param)
        return ConversationItem("result", result.output, id, call_id=result.call_id), None

    message = validate(_Message, value, param)
    texts, sounds = [], []
    for index, part in enumerate(message.content):
        name = f"{param}.content.{index}"
        if part.type == "input_audio" and part.audio and message.role == "user":
            sound = AudioIn(format)
            sounds += [sound.push(part.audio, f"{name}.audio"), sound.flush()]
        elif (text := part.transcript if "audio" in part.type else part.text) is not None:
            texts.append(text)
        else:
            raise InvalidRequestError(
                f"{name} needs its text, its transcript, or a user's audio.", param=name
            )
    text = texts[0] if len(texts) == 1 else join_texts(texts)
    item = ConversationItem(message.role, text, id, is_audio=bool(sounds))
    return item, np.concatenate(sounds) if sounds else None


def item_json(item: ConversationItem) -> Json:
    head = {"id": item.id, "object": "realtime.item", "status": item.status}
    if item.kind == "call":
        call = {"call_id": item.call_id, "name": item.name, "arguments": item.text}
        return {**head, "type": "function_call", **call}
    if item.kind == "result":
        return head | {"type": "function_call_output", "call_id": item.call_id, "output": item.text}
    part = part_json(item)
    is_answer = item.kind == "assistant"
    part["type"] = ("output_" if is_answer else "input_") + part["type"]
    is_blank = item.status == "in_progress" and not item.text
    if is_blank and not is_answer:
        part["transcript"] = None
    content = [] if is_blank and is_answer else [part]
    return {**head, "type": "message", "role": item.kind, "content": content}


def part_json(item: ConversationItem) -> Json:
    if item.is_audio:
        return {"type": "audio", "transcript": item.text}
    return {"type": "text", "text": item.text}
