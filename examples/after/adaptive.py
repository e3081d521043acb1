"""An adaptive-RAG graph, which searches its vector store or else the web."""

from langchain_core.documents import Document
from langgraph.graph import START, MessagesState, StateGraph

from lag_router import Source
from langchain_lag_router.graph import route_edge

HOLDS = {
    "store": "Articles on LLM agents, prompt engineering and adversarial attacks",
    "web": "News, sport, weather, places and other general knowledge",
}


class State(MessagesState):
    documents: list[Document]


def build(llm, store, web):
    def reply(instruction, state):
        return llm.invoke([("system", instruction), *state["messages"]])

    def llm_router(state):
        word = reply(f"Reply with the name of the best source: {HOLDS}", state).text
        return word if word in HOLDS else "store"

    def searching(search):
        return lambda state: {"documents": search(state["messages"][-1].text)}

    def generate(state):
        context = "\n".join(document.page_content for document in state["documents"])
        return {"messages": [reply(f"Answer from these:\n{context}", state)]}

    graph = StateGraph(State)
    graph.add_node("store", searching(store.similarity_search))
    graph.add_node("web", searching(web.invoke))
    graph.add_node("generate", generate)
    graph.add_edge("store", "generate").add_edge("web", "generate")
    sources = [Source(node, description) for node, description in HOLDS.items()]
    graph.add_conditional_edges(START, route_edge(retrieve=sources, embedder=store.embeddings))
    return graph.compile()
