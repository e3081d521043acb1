"""An edge and three nodes for LangGraph, on MessagesState or on state of your own.

They read `state["messages"]`, or the key named by `key`. What they write is plain JSON, messages
and Documents, so that any checkpointer can store it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from lag_router import Answer, Decision, Router
from lag_router._kit import (
    Conversation,
    InputError,
    Key,
    Route,
    Targets,
    name_of,
    needs,
    picked_option,
    router_or_default,
    stands_aside,
    stored,
    with_own_targets,
)
from langchain_lag_router._branches import bind, follow, follow_selector
from langchain_lag_router._chain import LagChain
from langchain_lag_router._inputs import fields_of, read_input
from langchain_lag_router._services import Bridge, Part, documents_in
from langchain_lag_router._settings import (
    Arguments,
    annotate,
    arguments,
    force_in,
    router_in,
)

with needs("Install it: pip install langgraph", "langgraph"):
    from langgraph import func, types

__all__ = ["clarify_node", "decide_node", "decompose_node", "route_edge"]

Update = dict[str, Any]
Nodes = str | Sequence[Key] | Mapping[Any, str]

_TAKES_NODES = 'route_edge takes the names of nodes, such as retrieve="search".'


def route_edge(
    *,
    retrieve: Nodes,
    direct: str | None = None,
    decompose: Nodes | None = None,
    clarify: str | None = None,
    off_topic: str | None = None,
    routes: Mapping[Any, str] | None = None,
    key: str = "messages",
    router: Router | None = None,
    embedder: Any = None,
    selector: Runnable[Any, Any] | Callable[..., Any] | None = None,
    fan_out: bool = False,
) -> Callable[..., Any]:
    """Name the node for each route. A route with none goes to the `retrieve` node.

    `retrieve` and `decompose` may have a node for each source: a dict, or a list of sources that
    are named after their nodes. Where the best are close, `selector` gets the state and names one.
    Without it the best one runs, or with `fan_out` they all do, which needs a state with reducers.

    `routes` has a node for each Route of your own.
    """
    if not retrieve or not (isinstance(selector, Runnable | None) or callable(selector)):
        raise InputError(f"{_TAKES_NODES} selector= takes a function of the state.")
    lone = {"direct": direct, "clarify": clarify, "off_topic": off_topic}
    searching = {"retrieve": retrieve, "decompose": decompose}
    router, own = with_own_targets(router_or_default(router), routes, embedder, "node")
    targets = Targets[str](
        {route: _node(node) for route, node in (lone | own).items() if node}
        | {route: _nodes(nodes) for route, nodes in searching.items() if nodes},
        "branch",
    )
    bound = bind(router, targets, embedder)

    def lag_route(state: Any, config: RunnableConfig) -> Any:
        def route(router: Router) -> Decision:
            return router.route(*_read(state, config, key))

        router = router_in(config, bound)
        if selector and stands_aside(router, force_in(config)):
            decision, said = follow_selector(router, route, targets, selector, state, config)
            annotate(decision)
            return said
        decision, nodes = follow(route(router), router, targets, selector, state, config)
        annotate(decision)
        return list(dict.fromkeys(nodes)) if fan_out and len(nodes) > 1 else nodes[0]

    # LangGraph reads the targets from here, to draw the edge and to check that they exist.
    # The old router may lead to others too.
    if not (selector and stands_aside(bound)):
        lag_route.__annotations__["return"] = Literal[tuple(targets.labelled().values())]
    return lag_route


def decide_node(
    *, decision_key: str = "decision", key: str = "messages", router: Router | None = None
) -> Callable[..., Update]:
    """Store the decision as a dict, for later nodes and edges to read."""
    deciding = router_or_default(router)

    def decide_route(state: Any, config: RunnableConfig) -> Update:
        annotate(decision := router_in(config, deciding).route(*_read(state, config, key)))
        return {decision_key: stored(decision.to_dict())}

    return decide_route


def decompose_node(
    *,
    key: str = "messages",
    answer_key: str = "answer",
    context_key: str | None = None,
    force: Route | None = "decompose",
    **parts: Any,
) -> Runnable[Any, Update]:
    """Answer in steps. It takes `llm`, `retriever` and the other arguments of LagChain.

    The answer joins the messages or, where `key` holds a lone message, goes in `answer_key`.
    """
    chain = LagChain(force=force, **parts)

    def update(state: Any, answer: Answer, bridge: Bridge) -> Update:
        annotate(answer.decision, halt=answer.halt)
        context = {context_key: documents_in(answer)} if context_key else {}
        if not _holds_messages(state, key):
            return {answer_key: answer.text, **context}
        # Under a new id, LangGraph would stream the message a second time.
        if not isinstance(message := bridge.reply, AIMessage):
            message = AIMessage(answer.text, id=bridge.parsed.id)
        if message.text != answer.text:  # it holds thinking, or its refusal is not its content
            message = message.model_copy(update={"content": answer.text})
        outcome = {k: v for k, v in answer.to_dict().items() if k not in ("text", "sources")}
        metadata = {**message.response_metadata, "lag": stored(outcome)}
        return {key: [message.model_copy(update={"response_metadata": metadata})], **context}

    def run(state: Any, config: RunnableConfig) -> Update:
        bridge = Bridge(chain, chain.router, config, is_async=False)
        answer = bridge.ask(*_read(state, config, key, force))
        return update(state, answer, bridge)

    async def arun(state: Any, config: RunnableConfig) -> Update:
        bridge = Bridge(chain, chain.router, config, is_async=True)
        answer = await bridge.aask(*_read(state, config, key, force))
        return update(state, answer, bridge)

    return RunnableLambda(run, arun, name="decompose")


def clarify_node(
    *,
    llm: Part | None = None,
    retriever: Part | None = None,
    interrupt: bool = False,
    key: str = "messages",
    answer_key: str = "answer",
    **parts: Any,
) -> Runnable[Any, Update]:
    """Ask back. With `llm` the question fits better, and with `retriever` it may offer options.

    By default the question is the turn's reply. With `interrupt`, which needs a checkpointer, the
    graph pauses until `Command(resume=reply)`, and the node then adds the reply to the state.
    """
    chain = LagChain(llm=llm, retriever=retriever or RunnableLambda(lambda _: []), **parts)

    def update(state: Any, asking: Update) -> Update:
        text = asking["text"]
        if not interrupt:
            return {key: [AIMessage(text)]} if _holds_messages(state, key) else {answer_key: text}
        reply = _reply_to(asking)
        if _holds_messages(state, key):
            return {key: [AIMessage(text), HumanMessage(reply)]}
        message = Conversation.read(read_input(fields_of(state), key)[0]).text
        return {key: f"{message}\n{picked_option(reply, text) or reply}"}

    # On resume a node runs again from its top, but a task's result is kept: one LLM call.
    def run(state: Any, config: RunnableConfig) -> Update:
        def ask_back() -> Update:
            bridge = Bridge(chain, chain.router, config, is_async=False)
            return _asking(bridge.ask(*_read(state, config, key)._replace(force="clarify")))

        return update(state, func.task(ask_back)().result() if interrupt else ask_back())

    async def arun(state: Any, config: RunnableConfig) -> Update:
        async def ask_back() -> Update:
            bridge = Bridge(chain, chain.router, config, is_async=True)
            return _asking(await bridge.aask(*_read(state, config, key)._replace(force="clarify")))

        return update(state, await (func.task(ask_back) if interrupt else ask_back)())

    return RunnableLambda(run, arun, name="clarify")


def _asking(answer: Answer) -> Update:
    return stored({"text": answer.text, **answer.to_dict()["clarification"]})


def _reply_to(asking: Update) -> str:
    """A resume value is stored and replayed, so a node that raised on one would raise for ever."""
    options: dict[int, str] = dict(enumerate(asking["options"], 1))
    while not isinstance(reply := types.interrupt(asking), str):
        if type(reply) is int and reply in options:
            return options[reply]
    return reply


def _nodes(given: Nodes) -> str | dict[Key, str]:
    if isinstance(given, Mapping):
        return {source: _node(node) for source, node in given.items()}
    if isinstance(given, list | tuple):
        return {source: _node(name_of(source)) for source in given}
    return _node(given)


def _node(name: Any) -> str:
    if not isinstance(name, str):
        raise InputError(_TAKES_NODES)
    return str.__str__(name)  # a str-Enum's member would end the graph in silence


def _holds_messages(state: Any, key: str) -> bool:
    return isinstance(fields_of(state)[key], list)


def _read(state: Any, config: RunnableConfig, key: str, force: Route | None = None) -> Arguments:
    return arguments(fields_of(state), config, key, force)
