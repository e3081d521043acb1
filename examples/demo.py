"""Route messages about a small manual through a LangChain chain and a RouterQueryEngine."""

import argparse
from collections.abc import Callable
from operator import itemgetter
from typing import Any

from langchain_core.runnables import Runnable
from llama_index.core.llms import MockLLM
from llama_index.core.query_engine import CustomQueryEngine, RouterQueryEngine
from llama_index.core.tools import QueryEngineTool

from examples.search import LangChainManual, LlamaIndexManual
from lag_router import ROUTES, Config, Router
from langchain_lag_router import LagChain, LagRetriever, LagRouter
from llama_index_lag_router import LagRetriever as LagNodeRetriever
from llama_index_lag_router import LagSelector, route_tools

MESSAGES = [
    "thanks so much!",
    'Make this friendlier: "Empty the drip tray before you leave."',
    "Hi, how often should I descale?",
    "How long does the supplier of the pump guarantee its parts?",
    "Can you sort that out?",
]


def report(route: str, message: str, search: Callable[[str], list[str]]) -> str:
    """With no LLM, a branch says what it was handed or what it found, and makes up no answer."""
    if route in ("direct", "clarify"):
        return f"the {route} branch was handed {message!r}"
    found = [f"\n{'':16}{text[:78]}" for text in search(message)]
    return f"the {route} branch found {len(found)}:" + "".join(found)


def langchain_chain(llm: Any, router: Router | None = None) -> Runnable[str, str]:
    manual, router = LangChainManual(), router or Router()
    hopping = LagRetriever(retriever=manual, force="decompose")

    def branch(route: Any) -> Any:
        if llm:
            chain = LagChain(llm=llm, retriever=manual, router=router, force=route)
            return chain | itemgetter("answer")
        search = hopping if route == "decompose" else manual
        return lambda text: report(
            route, text, lambda q: [d.page_content for d in search.invoke(q)]
        )

    return LagRouter(**{route: branch(route) for route in ROUTES})


class Reporter(CustomQueryEngine):
    route: str

    def custom_query(self, query_str: str) -> str:
        manual = LlamaIndexManual()
        search = (
            LagNodeRetriever(manual, force="decompose") if self.route == "decompose" else manual
        )
        return report(self.route, query_str, lambda q: [n.text for n in search.retrieve(q)])


def llama_index_engine(llm: Any, router: Router | None = None) -> RouterQueryEngine:
    if llm:
        tools = route_tools(LlamaIndexManual(), llm, router=router)
    else:
        tools = [QueryEngineTool.from_defaults(Reporter(route=route), route) for route in ROUTES]
    # Without llm= the engine reaches for OpenAI, though with one selection it never calls it.
    return RouterQueryEngine(selector=LagSelector(), query_engine_tools=tools, llm=llm or MockLLM())


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("messages", nargs="*", default=MESSAGES)
    parser.add_argument("--llm", help="an OpenAI-protocol server's URL, to answer for real")
    parser.add_argument("--model", default="default", help="the model's name on that server")
    parser.add_argument("--one-call", action="store_true", help="call the LLM only for the answer")
    options = parser.parse_args()
    models: Any = (None, None)
    if options.llm:
        from examples.servers import chat_models

        models = chat_models(options.llm, options.model)
    router = Router(Config(reasoning={"one_call": options.one_call}))
    chain, engine = langchain_chain(models[0], router), llama_index_engine(models[1], router)

    for message in options.messages:
        response = engine.query(message)
        decision = response.metadata["selector_result"].decision
        load = ", ".join(f"{name} {value:.2f}" for name, value in decision.complexity)
        print(f"\n> {message!r}\n  {decision.route:<12}{decision.reason}\n  {'signals':<12}{load}")
        print(f"  LangChain   {chain.invoke(message)}\n  LlamaIndex  {response}")
    if not options.llm:
        print("\nTo answer for real: ./scripts/demo --llm URL --model NAME [--one-call]")


if __name__ == "__main__":
    main()
