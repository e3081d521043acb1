"""A scripted agent on MuSiQue: its LLM calls and gold passages, with a plain search tool and ours.

No LLM is used. The script knows the gold steps, their answers, and when it has the gold passages.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import BaseTool, create_retriever_tool

from benchmarks.figures import Row, estimate, options
from benchmarks.hops import read_corpus
from benchmarks.searches import Search, bm25
from langchain_lag_router import LagRetriever

NAME, DESCRIPTION = "search", "Search Wikipedia."


class Outcome(NamedTuple):
    llm_calls: int
    gold_at_first: float  # the share of the gold passages that the first search gave
    gold: float
    passages: int  # that the agent was given, with repeats


class Keywords(BaseRetriever):
    search: Any
    count: int

    def _get_relevant_documents(self, query: str, *, run_manager: Any) -> list[Document]:
        return [Document(each.text, id=each.id) for each in self.search(query, self.count)]


class GoldSteps(BaseChatModel):
    """Searches for each step whose gold passage it lacks, one a reply, and then answers."""

    rows: dict[str, Row]
    question_first: bool

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **_: Any) -> "GoldSteps":
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        row, held = self.rows[messages[0].text], set(_ids_in(messages))
        steps = zip(row["steps"], row["step_supporting"], strict=True)
        wanted = [_filled(step, row) for step, passage in steps if passage not in held]
        asked = {c["args"]["query"] for m in messages for c in getattr(m, "tool_calls", ())}
        queries = [q for q in [row["text"]] * self.question_first + wanted if q not in asked]
        calls = [{"name": NAME, "args": {"query": q}, "id": str(len(asked))} for q in queries[:1]]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


def _filled(step: str, row: Row) -> str:
    return re.sub(r"#(\d)", lambda found: row["step_answers"][int(found[1]) - 1], step)


def _ids_in(messages: Sequence[BaseMessage]) -> list[str]:
    return [each.id for m in messages if isinstance(m, ToolMessage) for each in m.artifact]


def tools(search: Search) -> dict[str, BaseTool]:
    def plain(count: int) -> BaseTool:
        retriever = Keywords(search=search, count=count)
        return create_retriever_tool(
            retriever, NAME, DESCRIPTION, response_format="content_and_artifact"
        )

    ours = LagRetriever(retriever=Keywords(search=search, count=5))
    return {
        "plain, 5 passages": plain(5),
        "plain, 15 passages": plain(15),
        "ours": ours.as_search_tool(NAME, DESCRIPTION),
    }


def measure(rows: Sequence[Row], tool: BaseTool, question_first: bool) -> list[Outcome]:
    model = GoldSteps(rows={row["text"]: row for row in rows}, question_first=question_first)
    agent, outcomes = create_agent(model, [tool]), []
    for row in rows:
        messages = agent.invoke({"messages": row["text"]})["messages"]
        first, given = _ids_in(messages[:3]), _ids_in(messages)
        gold = [np.isin(row["supporting"], ids).mean() for ids in (first, given)]
        outcomes.append(Outcome(sum(m.type == "ai" for m in messages), *gold, len(given)))
    return outcomes


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--questions", type=int, default=400)
    given = parser.parse_args()
    passages, questions = read_corpus(given.data / "qa" / "musique")
    rows = [row for row in questions if row["hops"] > 1][: given.questions]
    for name, tool in tools(bm25(passages)).items():
        for question_first in (False, True):
            outcomes = measure(rows, tool, question_first)
            print(
                f"{name}, {'the question' if question_first else 'a step'} first, n = {len(rows)}"
            )
            for field, column in zip(Outcome._fields, zip(*outcomes, strict=True), strict=True):
                print(f"  {field:<14}{estimate(column)}")
            done = np.mean([each.gold_at_first == 1 for each in outcomes])
            print(f"  one search gave every gold passage: {done:.1%}", flush=True)


if __name__ == "__main__":
    main()
