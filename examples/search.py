"""The manual in examples/manual, with a BM25 retriever for each framework."""

from functools import cache
from pathlib import Path

import bm25s
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from llama_index.core import retrievers
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from Stemmer import Stemmer

SECTIONS = [
    section.strip().replace("\n\n", ". ")
    for path in sorted((Path(__file__).parent / "manual").glob("*.md"))
    for section in path.read_text(encoding="utf-8").split("\n## ")[1:]
]


def _words(texts: list[str]) -> list[list[str]]:
    return bm25s.tokenize(
        texts,
        stopwords="en_plus",
        stemmer=Stemmer("english"),
        return_ids=False,
        show_progress=False,
    )


@cache
def _index() -> bm25s.BM25:
    index = bm25s.BM25()
    index.index(_words(SECTIONS), show_progress=False)
    return index


def search(question: str, count: int = 2) -> list[str]:
    (words,) = _words([question])
    scores = _index().get_scores(words) if words else [0] * len(SECTIONS)
    ranked = sorted(zip(scores, SECTIONS, strict=True), reverse=True)
    return [section for score, section in ranked[:count] if score > 0]


class LangChainManual(BaseRetriever):
    def _get_relevant_documents(self, query: str, *, run_manager: object) -> list[Document]:
        return [Document(text) for text in search(query)]


class LlamaIndexManual(retrievers.BaseRetriever):
    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = search(query_bundle.query_str)
        return [NodeWithScore(node=TextNode(text=text, id_=text[:30])) for text in found]
