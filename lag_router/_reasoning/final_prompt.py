"""What the user is told: a text that needs no LLM, or else the prompt for one."""

from collections.abc import Sequence
from typing import Any

from lag_router._reasoning.answer import Answer, Passage
from lag_router._reasoning.context import Context, gather_context
from lag_router._reasoning.default_prompts import NOTES_COUNT, REFERENCE_ONLY
from lag_router._reasoning.envelope import Envelope, fit_history
from lag_router._reasoning.prompts import Messages
from lag_router._reasoning.run import Run
from lag_router._reasoning.services import Flow
from lag_router._routing.conversation import Conversation, Turn
from lag_router._routing.query import shortened
from lag_router._text import clip

_RECENT_TURNS = 4  # all that a tier with minimal context sees


def reply_or_prompt(
    run: Run, conversation: Conversation, query: str, found: Answer, pinned: Sequence[Passage]
) -> Flow[str | Messages]:
    decision = found.decision
    if found.clarification:
        return str(found.clarification)
    # Not by the decision's flag, which a branch with a forced route doesn't get.
    if conversation.message.is_only_a_command:
        return mode_reply(conversation.text.removeprefix("/"))

    context = None
    is_minimal = run.tier.context == "minimal" and decision.tier != "trivial"
    if run.config.envelope.tokens or run.hints.has_context or is_minimal:
        is_refused = "off_topic" in decision.flags and run.config.sources.off_topic == "refuse"
        shown = found.sources if pinned else ()  # without repeats, as the answer cites them
        context = yield from gather_context(run, query, shown, with_notes=not is_refused)

    has_evidence = found.sources or (context and context.has_notes)
    if found.halt == "no_evidence" and not has_evidence:
        is_theirs = run.prompts.is_overridden("no_evidence")
        return run.prompts.instruction("no_evidence") if is_theirs else run.sayings.nothing_found
    name = "direct" if decision.route == "direct" else "answer" if has_evidence else "search_failed"
    progress = _progress(run, conversation.words, query, found)
    if context is None:
        return _plain(run, name, conversation, found.sources, progress)
    return _enveloped(run, name, conversation, found.sources, progress, context)


def mode_reply(mode: str) -> str:
    return f"The mode is now {mode}."


def _plain(
    run: Run, name: str, asked: Conversation, passages: Sequence[Passage], progress: Sequence[str]
) -> Messages:
    """With the user's own system turns, history and attachments."""
    text = run.prompts.question(asked.text, passages, *progress) if passages else asked.text
    limit = run.config.budget.history
    history, system = fit_history(asked.history, limit), clip(_system_turns(asked), limit)
    return run.prompts.build(name, _with_attachments(text, asked), history, system)


def _enveloped(
    run: Run,
    name: str,
    asked: Conversation,
    passages: Sequence[Passage],
    progress: Sequence[str],
    context: Context,
) -> Messages:
    """The same with its context, whose parts all come before the history."""
    envelope = Envelope(run.config, run.services.count_tokens)
    for turn in run.prompts.openings[name]:
        envelope.reserve(turn["content"])
    has_evidence = passages or context.has_notes
    text = f"Question: {asked.text}" if has_evidence else asked.text
    least = envelope.reserve_some_of(text)
    facts = envelope.take(context.facts)
    if name == "answer" and context.has_notes:
        facts = f"{facts} {envelope.take(NOTES_COUNT, share=0.5)}"
    elif name == "direct" and has_evidence:
        facts = f"{facts} {envelope.take(REFERENCE_ONLY, share=0.5)}"
    system = envelope.take(_system_turns(asked), share=0.5)
    text = envelope.extend(least, text, share=0.5 if has_evidence else 0.99)
    if passages:
        said = envelope.take("\n\n".join(progress), share=0.25)
        text = f"{said}\n\n{text}".lstrip()

    blocks = context.blocks(envelope, () if context.pinned else passages)
    most_turns = _RECENT_TURNS if run.tier.context == "minimal" else len(asked.history)
    history = envelope.history(asked.history, most_turns)
    if envelope.trimmed:
        run.flags.add("context_trimmed")
    if blocks:
        history.insert(0, Turn("user", blocks))
    return run.prompts.build(name, _with_attachments(text, asked), history, system, facts)


def _progress(run: Run, text: str, query: str, found: Answer) -> list[str]:
    read = (step for step in found.steps if not step.is_hop)
    notes = [f"- {step.question} {step.answer or '(not found)'}" for step in read]
    progress = ["Found so far:\n" + "\n".join(notes)] if notes else []
    if found.partial:
        progress.append("The search stopped early. Say what is still missing.")
    if query != shortened(text, run.config.budget.query):
        progress.append(f"In context, the question means: {query}")
    return [clip(each, 2 * run.config.budget.query) for each in progress]


def _system_turns(conversation: Conversation) -> str:
    return "\n\n".join(turn.text for turn in conversation.history if turn.role == "system")


def _with_attachments(text: str, conversation: Conversation) -> Any:
    # "What does it say?" may come a turn after its picture.
    attachments = conversation.message.attachments or (
        conversation.previous.message.attachments if conversation.previous else ()
    )
    return [{"type": "text", "text": text}, *attachments] if attachments else text
