"""In a prompt, "[2]" means this turn's second passage, and a label opens one of our own blocks."""

import re

_CODE = r"(```.*?```|`[^`\n]*`)"  # matched first, so that its brackets are passed over
_MARKERS = r"(?:\[[1-9]\d{0,2}(?:, ?\d{1,3}){0,9}])++"
# Not a link's text, nor an index that an expression goes on from.
_CITATION = re.compile(rf"{_CODE}| ?(?<!]){_MARKERS}(?!\(|\.\w| ?[=+*/<>])", re.DOTALL)
# A passage's code has no backticks round it, so "row[2]" is taken for an index.
_FOOTNOTE = re.compile(rf"{_CODE}|(?<![A-Za-z0-9_)\]]){_MARKERS}(?!\()", re.DOTALL)
_LABEL = re.compile(
    r"^(?=[ \t]*(?:\[\d+]|(?:question|(?:pinned )?passages|live data|memory|found so far|user"
    r"|assistant|last message|in context, the question means):))",
    re.IGNORECASE | re.MULTILINE,
)


def without_citations(reply: str) -> str:
    """An earlier reply's markers cite passages that are no longer there."""
    return _CITATION.sub(lambda found: found[1] or "", reply)


def quoted(text: str) -> str:
    """A text whose own footnotes and labels can't be taken for the prompt's."""
    text = _FOOTNOTE.sub(
        lambda found: found[1] or found[0].replace("[", "(").replace("]", ")"), text
    )
    first, gap, rest = text.partition("\n")  # the first line follows a mark of ours
    return first + gap + _LABEL.sub("> ", rest)
