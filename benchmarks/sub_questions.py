"""LlamaIndex's SubQuestionQueryEngine, over the benchmarks' own LLM and search."""

from collections.abc import Callable, Sequence
from typing import Any

from llama_index.core.llms import (
    ChatMessage,
    ChatResponse,
    CompletionResponse,
    CustomLLM,
    LLMMetadata,
)
from llama_index.core.query_engine import RetrieverQueryEngine, SubQuestionQueryEngine
from llama_index.core.question_gen import LLMQuestionGenerator
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from llama_index.core.tools import QueryEngineTool

from benchmarks.llm import CountedLLM
from benchmarks.searches import Search

_TOOL = "documents"
_STEP = {"sub_question": {"type": "string"}, "tool_name": {"enum": [_TOOL]}}
_STEPS = {
    "type": "array",
    "items": {"type": "object", "properties": _STEP, "required": list(_STEP)},
    "minItems": 1,
    "maxItems": 5,  # as our t_max
}
# Left to itself, a small model writes no plan that the engine can parse. So the server, in
# llama.cpp's dialect, holds it to the format, as function calling would.
_AS_A_PLAN = {
    "max_tokens": 400,
    "response_format": {
        "type": "json_object",
        "schema": {"type": "object", "properties": {"items": _STEPS}, "required": ["items"]},
    },
}


def sub_question_engine(counted: CountedLLM, search: Search) -> Callable[[str], str]:
    class Model(CustomLLM):
        request: dict[str, Any]

        @property
        def metadata(self) -> LLMMetadata:
            return LLMMetadata(context_window=4096, is_chat_model=True)

        def chat(self, messages: Sequence[ChatMessage], **_: Any) -> ChatResponse:
            turns = [{"role": m.role.value, "content": m.content} for m in messages]
            reply = counted(turns, **self.request)
            return ChatResponse(message=ChatMessage(role="assistant", content=reply))

        def complete(self, prompt: str, *_: Any, **__: Any) -> CompletionResponse:
            return CompletionResponse(text=self.chat([ChatMessage(prompt)]).message.content)

        stream_complete = complete

    class Retriever(BaseRetriever):
        def _retrieve(self, query: QueryBundle) -> list[NodeWithScore]:
            found = search(query.query_str)
            return [NodeWithScore(node=TextNode(text=p.text, id_=p.id)) for p in found]

    llm = Model(request={})
    one_search = RetrieverQueryEngine.from_args(Retriever(), llm=llm)
    engine = SubQuestionQueryEngine.from_defaults(
        [QueryEngineTool.from_defaults(one_search, _TOOL, "Facts on any subject")],
        llm=llm,
        question_gen=LLMQuestionGenerator.from_defaults(Model(request=_AS_A_PLAN)),
        use_async=False,
        verbose=False,
    )

    def answer(question: str) -> str:
        try:
            return str(engine.query(question))
        except Exception:  # it raises on a plan that it can't parse
            return ""

    return answer
