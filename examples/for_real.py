"""Run the four switched applications against a real LLM, vector store and embedder.

It needs the `all` extra and examples/requirements-llm.txt. The agent searches only if the server
supports tool calls.
"""

import argparse

from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import InMemoryVectorStore
from llama_index.core import VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.schema import TextNode

from examples.after import agent, chain, engine, graph
from examples.search import SECTIONS
from examples.servers import chat_models
from lag_router import SentenceEmbedder

MESSAGES = [
    "hello",
    "How often should I descale?",
    "How long does the supplier of the pump guarantee its parts?",
    "Can you sort that out?",
]


class LangChainEmbedder(Embeddings):
    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return SentenceEmbedder()(texts)

    def embed_query(self, text: str) -> list[float]:
        return self.embed_documents([text])[0]


class LlamaIndexEmbedder(BaseEmbedding):
    def _get_text_embedding(self, text: str) -> list[float]:
        return SentenceEmbedder()([text])[0]

    def _get_query_embedding(self, query: str) -> list[float]:
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query: str) -> list[float]:
        return self._get_text_embedding(query)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm", required=True, help="an OpenAI-protocol server's URL")
    parser.add_argument("--model", default="default", help="the model's name on that server")
    options = parser.parse_args()
    chat_model, llm = chat_models(options.llm, options.model)
    store = InMemoryVectorStore.from_texts(SECTIONS, LangChainEmbedder())
    retriever = store.as_retriever(search_kwargs={"k": 2})
    index = VectorStoreIndex([TextNode(text=t) for t in SECTIONS], embed_model=LlamaIndexEmbedder())

    for message in MESSAGES:
        print(f"\n> {message}")
        for name, module in {"graph": graph, "agent": agent}.items():
            state = module.build(chat_model, retriever).invoke({"messages": [("user", message)]})
            print(f"  {name}: {state['messages'][-1].text!r}")
        print(f"  chain: {chain.build(chat_model, retriever).invoke({'question': message})!r}")
        print(f"  engine: {str(engine.build(llm, index.as_retriever()).query(message))!r}")


if __name__ == "__main__":
    main()
