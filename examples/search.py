"""The manual in examples/manual, with a BM25 retriever for each framework."""

from pathlib import Path

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from llama_index.core import retrievers
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from lag_router._sources.keywords import Keywords  # stands in for a search engine of your own

SECTIONS = [
    section.strip().replace("\n\n", ". ")
    for path in sorted((Path(__file__).parent / "manual").glob("*.md"))
    for section in path.read_text(encoding="utf-8").split("\n## ")[1:]
]
_INDEX = Keywords(SECTIONS)


def search(question: str, count: int = 2) -> list[str]:
    ranked = sorted(zip(_INDEX.scores(question), SECTIONS, strict=True), reverse=True)
    return [section for score, section in ranked[:count] if score > 0]


class LangChainManual(BaseRetriever):
    def _get_relevant_documents(self, query: str, *, run_manager: object) -> list[Document]:
        return [Document(text) for text in search(query)]


class LlamaIndexManual(retrievers.BaseRetriever):
    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = search(query_bundle.query_str)
        return [NodeWithScore(node=TextNode(text=text, id_=text[:30])) for text in found]
