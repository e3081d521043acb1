"""Every entry point that writes an answer, in every form, over models that report like OpenAI."""

import asyncio
import operator
from functools import reduce
from typing import NamedTuple

from hypothesis import strategies as st
from langchain_core.messages import AIMessage, AIMessageChunk, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langgraph.graph import START, MessagesState, StateGraph
from llama_index.core.llms import ChatMessage, ChatResponse

from for_langchain import Chat, Store
from for_llama_index import AsyncModel, Index
from lag_router import Pipeline
from langchain_lag_router import LagChain
from langchain_lag_router.graph import decompose_node
from llama_index_lag_router import LagChatEngine, LagQueryEngine

INPUT_TOKENS, OUTPUT_TOKENS = 100, 7  # of every call


class Sent(NamedTuple):
    """A script may give one of these in place of a str."""

    text: str | None
    finish: str = "stop"
    refusal: str | None = None


class Outcome(NamedTuple):
    text: str
    flags: tuple
    usage: dict


def _sent(reply):
    return reply if isinstance(reply, Sent) else Sent(reply)


def _in_threes(text):
    return [text[at : at + 3] for at in range(0, len(text or ""), 3)]


class ReportingChat(Chat):
    def _reply(self, messages):
        sent = _sent(self.script(convert_to_openai_messages(messages)))
        counts = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": 0}
        return sent.text or "", {
            "response_metadata": {"finish_reason": sent.finish},
            "additional_kwargs": {"refusal": sent.refusal},
            "usage_metadata": counts,
        }

    def _generate(self, messages, stop=None, run_manager=None, **_):
        text, rest = self._reply(messages)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text, **rest))])

    def _stream(self, messages, stop=None, run_manager=None, **_):
        text, rest = self._reply(messages)
        for chunk in [*map(AIMessageChunk, _in_threes(text)), AIMessageChunk("", **rest)]:
            yield ChatGenerationChunk(message=chunk)


class ReportingModel(AsyncModel):
    def chat(self, messages, **_):
        sent = _sent(self.script([{"role": m.role.value, "content": m.content} for m in messages]))
        raw = {
            "choices": [{"finish_reason": sent.finish, "message": {"refusal": sent.refusal}}],
            "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
        }
        return ChatResponse(message=ChatMessage(role="assistant", content=sent.text), raw=raw)

    def stream_chat(self, messages, **_):
        whole = self.chat(messages)
        for piece in _in_threes(whole.message.content):
            yield ChatResponse(message=whole.message, delta=piece)
        yield whole


def _finished(result):
    return asyncio.run(result) if asyncio.iscoroutine(result) else result


def _listed(stream):
    async def listed():
        return [item async for item in stream]

    return asyncio.run(listed()) if hasattr(stream, "__aiter__") else list(stream)


def _outcome(text, fields):
    return Outcome(text, fields["flags"], vars(fields["usage"]))


def pipeline(method, script, search, router, message, history):
    built = Pipeline(ReportingChat(script=script).stream, search, router=router)
    result = getattr(built, method)(message, history)
    if "stream" not in method:
        answer = _finished(result)
        return _outcome(answer.text, vars(answer))
    events = _listed(result)
    text = "".join(value for kind, value in events if kind == "token")
    return _outcome(text, vars(events[-1].value))


def chain(method, script, search, router, message, history):
    built = LagChain(
        llm=ReportingChat(script=script), retriever=Store(search=search), router=router
    )
    run, messages = getattr(built, method), [*history, {"role": "user", "content": message}]
    if "stream" in method:
        output = reduce(operator.add, _listed(run(messages)))
    else:
        output = _finished(run([messages]))[0] if "batch" in method else _finished(run(messages))
    return _outcome(output["answer"], output)


def graph(method, script, search, router, message, history):
    parts = {"llm": ReportingChat(script=script), "retriever": Store(search=search)}
    built = StateGraph(MessagesState).add_node(
        "a", decompose_node(**parts, router=router, force=None)
    )
    run = getattr(built.add_edge(START, "a").compile(), method)
    reply = _finished(run({"messages": [*history, ("user", message)]}))["messages"][-1]
    stored = reply.response_metadata["lag"]
    return Outcome(reply.text, tuple(stored["flags"]), stored["usage"])


def chat_engine(method, script, search, router, message, history):
    engine = LagChatEngine(ReportingModel(script=script), Index(search), router=router)

    async def streamed():
        response = await engine.astream_chat(message, earlier)
        return response, [token async for token in response.async_response_gen()]

    earlier = [ChatMessage(**turn) for turn in history]
    if method == "astream_chat":
        response, tokens = asyncio.run(streamed())
    else:
        response = _finished(getattr(engine, method)(message, earlier))
        tokens = list(response.response_gen) if "stream" in method else [response.response]
    assert engine.chat_history[-1].content == "".join(tokens)
    return _outcome("".join(tokens), response.metadata)


def query_engine(method, script, search, router, message, history):
    assert not history
    streaming, llm = "stream" in method, ReportingModel(script=script)
    engine = LagQueryEngine(llm, Index(search), router=router, streaming=streaming)

    async def asked():
        response = await engine.aquery(message)
        return response, await response.get_response() if streaming else response

    if method.startswith("a"):
        response, whole = asyncio.run(asked())
    else:
        response = engine.query(message)
        whole = response.get_response() if streaming else response
    return _outcome(whole.response or "", response.metadata)


def _forms(entry, *methods):
    return [(entry, f"{prefix}{method}") for method in methods for prefix in ("", "a")]


CONVERSING = [
    *_forms(pipeline, "ask", "stream"),
    *_forms(chain, "invoke", "stream", "batch"),
    *_forms(graph, "invoke"),
    *_forms(chat_engine, "chat", "stream_chat"),
]
ANSWERING = [*CONVERSING, *_forms(query_engine, "query", "stream")]

histories = st.lists(
    st.fixed_dictionaries(
        {
            "role": st.sampled_from(["user", "assistant", "system"]),
            "content": st.sampled_from(
                ["Hello!", "Dental [1] and optical [2].", "word " * 500, ""]
            ),
        }
    ),
    max_size=6,
)
