"""The script and the search, dressed as LlamaIndex's."""

import re
from typing import Any

from llama_index.core.llms import ChatMessage, ChatResponse, CustomLLM, LLMMetadata
from llama_index.core.llms.callbacks import llm_chat_callback
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.tools import FunctionTool
from pydantic import Field

from scripted import Script, Search


class Model(CustomLLM):
    script: Any = Field(default_factory=Script)

    @property
    def metadata(self):
        return LLMMetadata(is_chat_model=True)

    @llm_chat_callback()
    def chat(self, messages, **_):
        reply = self.script([{"role": m.role.value, "content": m.content} for m in messages])
        return ChatResponse(message=ChatMessage(role="assistant", content=reply))

    def stream_chat(self, messages, **_):
        reply = self.chat(messages).message
        return (ChatResponse(message=reply, delta=t) for t in re.findall(r"\S+\s*", reply.content))

    def complete(self, *_, **__):
        raise NotImplementedError

    stream_complete = complete


class AsyncModel(Model):
    async def achat(self, messages, **_):
        return self.chat(messages)

    async def astream_chat(self, messages, **_):
        async def chunks():
            for chunk in self.stream_chat(messages):
                yield chunk

        return chunks()


class ToolModel(AsyncModel, FunctionCallingLLM):
    """An agent accepts it. For a model that does call tools, see openai_server."""

    @property
    def metadata(self):
        return LLMMetadata(is_chat_model=True, is_function_calling_model=True)

    def _prepare_chat_with_tools(self, tools, chat_history=None, **_):
        return {"messages": chat_history}

    def get_tool_calls_from_response(self, response, **_):
        return []


def agent_tools(search=None):
    def search_docs(query: str) -> str:
        """Search the documents."""
        return "\n\n".join(passage.text for passage in search(query))

    def create_task(query: str) -> str:
        """Create a task."""
        return "Created."

    return [FunctionTool.from_defaults(each) for each in (search_docs, create_task)]


class Index(BaseRetriever):
    def __init__(self, search=None):
        super().__init__()
        self.search = search or Search()

    def _retrieve(self, query_bundle):
        found = self.search(query_bundle.query_str)
        return [NodeWithScore(node=TextNode(text=p.text, id_=p.id), score=0.5) for p in found]
