"""`lag-router ask`."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from lag_router._cli.options import AsJson, ConfigFile, configured_router
from lag_router._cli.terminal import console, one_line, printable, show_route
from lag_router._errors import LagRouterError
from lag_router._reasoning.answer import Answer, Event, Step, Usage, name_of, reply_flags
from lag_router._reasoning.pipeline import Pipeline


def ask(
    message: Annotated[str, typer.Argument(help="What to ask.")],
    docs: Annotated[Path, typer.Option(help="A folder of Markdown and text files.")],
    llm: Annotated[str, typer.Option(help="An OpenAI-protocol server's URL, ending in /v1.")],
    model: Annotated[str | None, typer.Option(help="Needed if the server has several.")] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    one_call: Annotated[
        bool, typer.Option("--one-call", help="Call the LLM only for the answer, and hop.")
    ] = False,
) -> None:
    """Answer from a folder of documents, showing the steps as they happen."""
    from lag_router._cli.documents import Folder  # these two need an extra that `route` doesn't
    from lag_router._cli.server import Server

    overrides = {"reasoning": {"one_call": True}} if one_call else {}
    router, folder = configured_router(config, **overrides), Folder(docs)
    pipeline = Pipeline(Server(llm, model), folder.search, router=router)
    try:
        if as_json:
            print(json.dumps(pipeline.ask(message).to_dict()))
            return
        answer = _show(pipeline.stream(message))
        if answer.clarification and sys.stdin.isatty():
            history = [
                {"role": "user", "content": message},
                {"role": "assistant", "content": answer.text},
            ]
            _show(pipeline.stream(typer.prompt(">", prompt_suffix=" "), history))
    except TimeoutError as error:
        raise LagRouterError(str(error)) from None


def _show(events: Iterable[Event]) -> Answer:
    out = console()
    for kind, value in events:
        if kind == "decision":
            show_route(out, value)
        elif kind == "plan":
            for number, question in enumerate(value, 1):
                out.print(f"  plan  {number}. {one_line(question)}", style="dim")
        elif kind == "step":
            out.print(f"  {_described(value)}")
        elif kind == "evidence":
            notes = [f"halted: {value.halt}"] if value.partial else []
            notes += [flag for flag in value.flags if flag not in value.decision.flags]
            out.print(f"  {', '.join(notes)}\n" if notes else "", style="yellow")
        elif kind == "token":
            print(printable(value), end="", flush=True)
    answer: Answer = value
    print("\n" if answer.sources else "")
    if faults := reply_flags(answer):
        out.print(f"  {', '.join(faults)}", style="yellow")
    for number, passage in enumerate(answer.sources, 1):
        out.print(f"[{number}] {one_line(f'{passage.id}  {passage.text[:70]}')}", style="dim")
    out.print(_spent(answer.usage), style="dim")
    return answer


def _described(step: Step) -> str:
    if not step.is_hop:
        return f"step  {one_line(step.question)} -> {one_line(step.answer or 'not found')}"
    origin = f"  (from {one_line(name_of(step.led_from))})" if step.led_from else ""
    return f"hop   {one_line(step.question)}{origin}"


def _spent(usage: Usage) -> str:
    tokens = f"{usage.input_tokens:,} in, {usage.output_tokens:,} out"
    note = " (estimated)" if usage.estimated else ""
    return f"LLM calls: {usage.llm_calls}. Tokens: {tokens}{note}. Time: {usage.seconds:.1f} s."
