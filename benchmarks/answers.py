"""2Wiki with a real LLM doing everything: right answers, beside two peers."""

import re
from collections.abc import Callable, Sequence
from functools import partial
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

from benchmarks.corpus import Corpus
from benchmarks.figures import Row, share
from benchmarks.llm import CountedLLM, llm_options
from lag_router import Passage, Pipeline

# Few and short, because the LLM reads slowly on a CPU. Plain retrieval gets twice as many.
PASSAGES, CHARACTERS = 2, 600

Search = Callable[[str], list[Passage]]


def main() -> None:
    given = llm_options(__doc__, questions=30)
    corpus = Corpus(given.data / "qa" / "2wiki")
    rows = corpus.sample(given.questions)

    def search(question: str, count: int = PASSAGES) -> list[Passage]:
        return [Passage(p.text[:CHARACTERS], p.id) for p in corpus.search(question, count)]

    for name, make in {
        "lag-router": partial(ours, force=None),
        "plain retrieval": lambda llm, search: ours(
            llm, partial(search, count=2 * PASSAGES), "retrieve"
        ),
        "SubQuestionQueryEngine": sub_question_engine,
    }.items():
        # The peer's plans are JSON, which needs more room.
        llm = CountedLLM(given.llm, 400) if make is sub_question_engine else CountedLLM(given.llm)
        answer = make(llm, search)
        replies = [answer(row["text"]) for row in rows]
        right = list(map(is_right, rows, replies))
        print(
            f"{name:<24}{share(right)}; {llm.cost(len(rows))}; {replies.count('')} failed",
            flush=True,
        )


def is_right(row: Row, reply: str) -> bool:
    """The reply holds a gold answer. Where the question offers two, it must name that one first."""
    reply, question = _words(reply), _words(row["text"])
    choices = re.fullmatch(r".*?, (.+) or (.+)\?", row["text"])
    for gold in map(_words, row["answers"]):
        rivals = [_words(c) for c in choices.groups()] if choices and gold in question else []
        others = [rival for rival in rivals if gold not in rival and rival in reply]
        if gold in reply and all(reply.index(gold) < reply.index(other) for other in others):
            return True
    return False


def _words(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", re.sub(r"\(.*?\)", "", text.lower()))) + " "


def ours(llm: CountedLLM, search: Search, force: Any) -> Callable[[str], str]:
    pipeline = Pipeline(llm, search)
    return lambda question: pipeline.ask(question, force=force).text


def sub_question_engine(counted: CountedLLM, search: Search) -> Callable[[str], str]:
    class Model(CustomLLM):
        @property
        def metadata(self) -> LLMMetadata:
            return LLMMetadata(context_window=4096, is_chat_model=True)

        def chat(self, messages: Sequence[ChatMessage], **_: Any) -> ChatResponse:
            reply = counted([{"role": m.role.value, "content": m.content} for m in messages])
            return ChatResponse(message=ChatMessage(role="assistant", content=reply))

        def complete(self, prompt: str, *_: Any, **__: Any) -> CompletionResponse:
            return CompletionResponse(text=counted([{"role": "user", "content": prompt}]))

        stream_complete = complete

    class Retriever(BaseRetriever):
        def _retrieve(self, query: QueryBundle) -> list[NodeWithScore]:
            found = search(query.query_str)
            return [NodeWithScore(node=TextNode(text=p.text, id_=p.id)) for p in found]

    llm = Model()
    one_search = RetrieverQueryEngine.from_args(Retriever(), llm=llm)
    engine = SubQuestionQueryEngine.from_defaults(
        [QueryEngineTool.from_defaults(one_search, "wikipedia", "Facts about people and films")],
        llm=llm,
        question_gen=LLMQuestionGenerator.from_defaults(llm),
        use_async=False,
        verbose=False,
    )

    def answer(question: str) -> str:
        try:
            return str(engine.query(question))
        except Exception:  # it raises on a plan that it can't parse
            return ""

    return answer


if __name__ == "__main__":
    main()
