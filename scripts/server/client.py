"""Tries OpenAI's Python client on the two servers that TestPythonClient starts: one of a tiny random model, and one
of a model that always asks for the weather in two cities."""

import sys
from typing import Any, Literal

import openai
import pydantic


class Cloud(pydantic.BaseModel):
    kind: Literal["cirrus", "積雲"]


class Sky(pydantic.BaseModel):
    is_blue: bool
    cloud: Cloud | None


class Weather(pydantic.BaseModel):
    city: str
    days: int


def question(client: openai.OpenAI) -> dict[str, Any]:
    return {"model": client.models.list().data[0].id, "messages": [{"role": "user", "content": "How is the sky?"}]}


def try_text(client: openai.OpenAI) -> None:
    chat = question(client) | {"max_completion_tokens": 12, "n": 2, "temperature": 1, "seed": 1}
    chat |= {"logprobs": True, "top_logprobs": 2}
    whole = client.chat.completions.create(**chat)
    chunks = list(client.chat.completions.create(**chat, stream=True, stream_options={"include_usage": True}))
    assert len(whole.choices) == 2
    for choice in whole.choices:
        parts = [part for chunk in chunks for part in chunk.choices if part.index == choice.index]
        assert "".join(part.delta.content or "" for part in parts) == choice.message.content != ""
        assert parts[-1].finish_reason == choice.finish_reason
        assert len(choice.logprobs.content[0].top_logprobs) == 2
    assert chunks[-1].usage.total_tokens == whole.usage.total_tokens
    assert chunks[-1].usage.prompt_tokens_details.cached_tokens > 0

    completion = client.completions.create(model=chat["model"], prompt="The sky", logprobs=1)
    # The client's type for a completion forbids the null finish_reason that the chunks of any stream have.
    trusting = openai.OpenAI(base_url=client.base_url, max_retries=0)
    pieces = trusting.completions.create(model=chat["model"], prompt="The sky", stream=True)
    assert "".join(piece.choices[0].text for piece in pieces) == completion.choices[0].text != ""

    try:
        client.chat.completions.create(**chat, web_search_options={})
    except openai.BadRequestError as error:
        assert error.param == "web_search_options"
    else:
        raise AssertionError("a parameter was ignored")


def try_schemas(client: openai.OpenAI) -> None:
    whole = client.chat.completions.parse(**question(client), response_format=Sky)
    with client.chat.completions.stream(**question(client), response_format=Sky) as stream:
        streamed = stream.get_final_completion()
    assert isinstance(whole.choices[0].message.parsed, Sky)
    assert streamed.choices[0].message.parsed == whole.choices[0].message.parsed

    tools = [openai.pydantic_function_tool(Sky)]
    forced = client.chat.completions.parse(
        **question(client), tools=tools, tool_choice="required", parallel_tool_calls=False
    )
    (call,) = forced.choices[0].message.tool_calls or []
    assert isinstance(call.function.parsed_arguments, Sky)


def try_tools(client: openai.OpenAI) -> None:
    chat = question(client) | {"tools": [openai.pydantic_function_tool(Weather, name="weather")]}
    with client.chat.completions.stream(**chat) as stream:
        calls = [event.parsed_arguments for event in stream if event.type == "tool_calls.function.arguments.done"]
        message = stream.get_final_completion().choices[0].message
    assert calls == [Weather(city="Köln", days=2), Weather(city="Oslo", days=1)]
    assert message.content == "I will look."
    assert message.model_dump()["reasoning_content"] == "Two cities."

    results = [{"role": "tool", "tool_call_id": call.id, "content": "Rain."} for call in message.tool_calls or []]
    chat["messages"] += [message, *results]
    assert client.chat.completions.create(**chat).choices[0].finish_reason == "tool_calls"


def main() -> None:
    # These check each response against the client's own types, which a client otherwise takes on trust.
    random, scripted = (
        openai.OpenAI(base_url=url, max_retries=0, _strict_response_validation=True) for url in sys.argv[1:]
    )
    try_text(random)
    try_schemas(random)
    try_tools(scripted)
    print("Passed with openai", openai.__version__)


if __name__ == "__main__":
    main()
