"""Asking back: one short question, with options where the corpus or the LLM offers them."""

import re
from typing import Literal

from lag_router._english.cues import find_cues, has_loose_pronoun
from lag_router._english.name_clashes import claimed_rivals, evident_rivals, words_in
from lag_router._options import options_in
from lag_router._reasoning.answer import Clarification
from lag_router._reasoning.evidence import Search, search_for
from lag_router._reasoning.replies import step_answer
from lag_router._reasoning.run import Run
from lag_router._reasoning.sayings import ENGLISH, Sayings
from lag_router._reasoning.services import Flow

_MAX_OPTIONS = 5
_MAX_CHARACTERS = 200
_QUESTION = re.compile(
    r"(?:^|(?<=[.!:।]) |(?<=[。！]))([^.!?:。！？؟।\n]+(?:\.\S[^.!?:\n]*)*[?？؟])", re.MULTILINE
)


def plain_question(message: str, sayings: Sayings) -> Clarification:
    """What can be asked from the wording alone."""
    if sayings is not ENGLISH:
        return Clarification(sayings.say_more)
    cues = {cue.kind: cue.text for cue in reversed(find_cues(message))}
    if not message:
        return Clarification("What would you like to know?")
    if "loose_pronoun" in cues:
        return Clarification(f'What do you mean by "{cues["loose_pronoun"]}"?')
    if "ambiguous_name" in cues:
        return Clarification(f"Which {cues['ambiguous_name'].title()} do you mean?")
    return Clarification(sayings.say_more)


def ask_back(run: Run, question: str) -> Flow[Clarification]:
    plain = plain_question(question, run.sayings)
    if not question:
        return plain

    # No search can tell what "it" was, and its results would only mislead.
    is_english = run.sayings is ENGLISH
    is_loose = is_english and has_loose_pronoun(question)
    search = Search() if is_loose else (yield from search_for(run, question))
    reply = ""
    try:
        if run.services.clarify is not None:
            asked = run.prompts.question(question, search.passages)
            language = "" if is_english else f"Reply in {run.sayings.language}."
            prompt = run.prompts.build("clarify", asked, (), language)
            reply = yield from run.chat(run.services.clarify, prompt)
    except Exception as error:
        run.note("clarification", error, "a plain question is asked")
    found = _QUESTION.search(reply[: 5 * _MAX_CHARACTERS])
    asked = found[1].strip() if found else ""
    if not asked or len(asked) > _MAX_CHARACTERS or words_in(asked) == words_in(question):
        asked = plain.question
    if len(options := _options(reply)) > 1:
        return Clarification(asked, options)
    if rivals := evident_rivals(question, search.texts, answer=None):
        return Clarification(run.sayings.which, rivals[:_MAX_OPTIONS])
    return Clarification(asked)


def second_look(
    run: Run, question: str, search: Search
) -> Flow[Clarification | Literal["answered", "unanswered"]]:
    """Wording can't show every hop or ambiguity. The passages sometimes do."""
    look = run.services.look
    if not run.config.reasoning.second_look or look is None or search.error:
        return "answered"
    if not search.passages:
        return "unanswered"
    try:
        reply = yield from run.chat(look, run.prompts.about("look", question, search.passages))
    except Exception as error:
        run.note("second_look", error, "the passages are used as they are")
        return "answered"
    answer = step_answer(reply)
    rivals = claimed_rivals(_options(reply), question, search.texts)
    if rivals := rivals or evident_rivals(question, search.texts, answer):
        return Clarification(run.sayings.which, rivals[:_MAX_OPTIONS])
    return "answered" if answer else "unanswered"


def _options(reply: str) -> tuple[str, ...]:
    listed = options_in(reply)
    return tuple(dict.fromkeys(o for o in listed if len(o) <= _MAX_CHARACTERS))[:_MAX_OPTIONS]
