"""The corpus and the LLM as LangChain sees them. Any retriever and chat model would do."""

from typing import Any

from langchain_core.documents import Document
from langchain_core.language_models import SimpleChatModel
from langchain_core.messages import BaseMessage, convert_to_openai_messages
from langchain_core.retrievers import BaseRetriever

from lag_router import Answer, Passage
from support.corpus import Corpus
from support.replies import Replies


class Retriever(BaseRetriever):
    corpus: Corpus
    count: int

    def _get_relevant_documents(self, query: str, *, run_manager: object) -> list[Document]:
        found = self.corpus.search(query, self.count)
        return [Document(text, id=title) for title, text in found.items()]


class ChatModel(SimpleChatModel):
    replies: Replies
    _llm_type = "notebook"

    def _call(self, messages: list[BaseMessage], *_: Any, **__: Any) -> str:
        return self.replies(convert_to_openai_messages(messages))


def as_answer(result: dict[str, Any]) -> Answer:
    """LagChain returns a dict, as chains do. An Answer holds the same, and displays itself."""
    sources = tuple(Passage(found.page_content, found.id) for found in result["context"])
    same = {name: result[name] for name in ("decision", "steps", "halt", "clarification", "flags")}
    return Answer(text=result["answer"], sources=sources, **same)
