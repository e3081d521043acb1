"""A graph that chats, asks for more, or researches."""

from langchain_core.messages import SystemMessage
from langgraph.graph import START, MessagesState, StateGraph

from langchain_lag_router.graph import route_edge


def build(llm, retriever):
    def reply(instruction, state):
        return {"messages": [llm.invoke([SystemMessage(instruction), *state["messages"]])]}

    def research(state):
        found = retriever.invoke(state["messages"][-1].text)
        return reply("Answer from these:\n" + "\n".join(d.page_content for d in found), state)

    def llm_router(state):
        word = reply("Reply with one word: chat, ask or research.", state)["messages"][0].text
        return word if word in ("chat", "ask") else "research"

    graph = StateGraph(MessagesState)
    graph.add_node("chat", lambda state: reply("Reply briefly.", state))
    graph.add_node("ask", lambda state: reply("Ask one question to learn what is meant.", state))
    graph.add_node("research", research)
    graph.add_conditional_edges(
        START, route_edge(direct="chat", clarify="ask", retrieve="research")
    )
    return graph.compile()
