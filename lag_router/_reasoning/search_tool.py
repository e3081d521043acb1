"""A search as an agent sees it: one argument in, and passages that it can cite out."""

import re
from collections.abc import Sequence

from pydantic import BaseModel, Field

from lag_router._config import Config
from lag_router._errors import InputError
from lag_router._reasoning.answer import Halt, Passage, Step
from lag_router._reasoning.envelope import listing
from lag_router._text import clip

_TOOL_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)  # all that OpenAI and Anthropic accept
_NAME_CHARACTERS = 200


class Query(BaseModel):
    query: str = Field(
        description="The whole question, with its names spelt out. Don't split it: the search "
        "follows one fact to the next by itself."
    )


def check_tool(name: object, description: object) -> None:
    if not (isinstance(name, str) and _TOOL_NAME.fullmatch(name)):
        raise InputError(
            'A tool\'s name is up to 64 letters, digits, "_" and "-", such as "search_manual".'
        )
    if not (isinstance(description, str) and description.strip()):
        raise InputError("Give the tool a description, which tells the agent what it can find.")


def tool_result(
    config: Config, passages: Sequence[Passage], steps: Sequence[Step] = (), halt: Halt = "done"
) -> str:
    """Each search numbers its passages from 1, so each passage also says where it is from."""
    texts = [f"{_origin(passage)}{passage.text}" for passage in passages]
    found = listing("Passages", texts, "[{}]", config.budget.passages)
    parts = [found if passages else "No passages were found."]
    if read := [f"- {step.question} {step.answer}" for step in steps if step.answer]:
        parts.append(clip("\n".join(["Found so far:", *read]), 2 * config.budget.query))
    if halt not in ("done", "no_evidence"):
        parts.append(f"The search stopped early ({halt}), so something may be missing.")
    return "\n\n".join(parts)


def _origin(passage: Passage) -> str:
    known = passage.metadata
    names = [known[key] for key in ("title", "source") if known.get(key)] or [passage.id]
    page = f"page {known['page']}" if "page" in known else None
    origin = ", ".join(str(each) for each in (passage.source, *names, page) if each)
    return f"({clip(' '.join(origin.split()), _NAME_CHARACTERS)}) " if origin else ""
