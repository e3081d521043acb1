"""The script and the search, dressed as LangChain's."""

import re
from typing import Any

from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.retrievers import BaseRetriever
from pydantic import Field

from scripted import Script, Search


class Chat(BaseChatModel):
    script: Any = Field(default_factory=Script)
    offered: list = Field(default_factory=list)
    """The names of the tools that each call could use."""

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self.bind(tools=[tool.name for tool in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=(), **_):
        self.offered.append(list(tools))
        reply = self.script(convert_to_openai_messages(messages))
        message = reply if isinstance(reply, AIMessage) else AIMessage(reply)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(self, messages, stop=None, run_manager=None, **_):
        for token in re.findall(r"\S+\s*", self._generate(messages).generations[0].text) or [""]:
            yield ChatGenerationChunk(message=AIMessageChunk(token))


class Store(BaseRetriever):
    search: Any = Field(default_factory=Search)

    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(p.text, id=p.id, metadata={"page": 1}) for p in self.search(query)]
