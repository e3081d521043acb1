"""In a prompt, "[2]" means this turn's second passage, and a label opens one of our own blocks."""

import re

# Code comes first, so that its brackets are passed over, as is the index in "row[2]".
_CODE_OR_MARKERS = re.compile(
    r"(```.*?```|`[^`\n]*`)| ?(?<![A-Za-z0-9_)\]])((?:\[\d{1,3}(?:, ?\d{1,3}){0,9}])+)(?!\()",
    re.DOTALL,
)
_LABEL = re.compile(
    r"^(?=[ \t]*(?:\[\d+]|(?:question|(?:pinned )?passages|live data|memory|found so far|user"
    r"|assistant|last message|in context, the question means):))",
    re.IGNORECASE | re.MULTILINE,
)


def without_citations(reply: str) -> str:
    """An earlier reply's markers cite passages that are no longer there."""
    return _CODE_OR_MARKERS.sub(lambda found: found[1] or "", reply)


def quoted(text: str) -> str:
    """A text whose own footnotes and labels can't be taken for the prompt's."""
    text = _CODE_OR_MARKERS.sub(
        lambda found: found[1] or found[0].replace("[", "(").replace("]", ")"), text
    )
    first, gap, rest = text.partition("\n")  # the first line follows a mark of ours
    return first + gap + _LABEL.sub("> ", rest)
