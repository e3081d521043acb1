"""Stands in for an LLM, so that the examples need no key. Put your own model in its place."""

from typing import Any

from llama_index.core.llms import ChatMessage, ChatResponse, CustomLLM, LLMMetadata
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.tools import ToolSelection


class StandIn(CustomLLM, FunctionCallingLLM):
    """It searches for the message whenever it is offered a tool. Then it quotes what it found."""

    name: str = "the model"

    @property
    def metadata(self) -> LLMMetadata:
        return LLMMetadata(is_chat_model=True, is_function_calling_model=True)

    def chat(self, messages: Any, tools: Any = (), **_: Any) -> ChatResponse:
        if tools:
            asked = next(each.content for each in reversed(messages) if each.role == "user")
            (argument,) = tools[0].metadata.get_parameters_dict()["properties"]
            call = {"tool_name": tools[0].metadata.name, "tool_kwargs": {argument: asked}}
            return ChatResponse(message=ChatMessage(role="assistant", content=""), raw=call)
        found = messages[-1].content[:70] if messages[-1].role == "tool" else "(nothing to quote)"
        return ChatResponse(message=ChatMessage(role="assistant", content=f"{self.name}: {found}"))

    def _prepare_chat_with_tools(self, tools: Any, chat_history: Any = None, **_: Any) -> Any:
        return {"messages": chat_history, "tools": tools}

    def get_tool_calls_from_response(self, response: ChatResponse, **_: Any) -> list[ToolSelection]:
        return [ToolSelection(tool_id="1", **response.raw)] if response.raw else []

    def complete(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("It only chats.")

    stream_complete = complete
