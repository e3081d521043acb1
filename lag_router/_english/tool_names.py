"""Which of an agent's tools are searches, going by their names and their arguments' names."""

import re
from collections.abc import Collection

_LOOKS_UP = re.compile("search|retriev|look.?up", re.IGNORECASE)
_WORD = re.compile("[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ACTIONS = {"add", "cancel", "clear", "create", "delete", "remove", "save", "set", "update"}
_FREE_TEXT = {"q", "query", "queries", "question", "input", "prompt", "text", "topic"}
_FREE_TEXT |= {"keyword", "keywords", "pattern", "phrase", "search", "term", "terms"}
_KEYS = {"id", "ids", "uuid", "key", "number", "code", "sku", "email", "url", "path"}


def is_a_search(name: str, arguments: Collection[str]) -> bool:
    """It looks something up by free text. To fetch a record by its key is no search."""
    words = _words(name)
    if not _LOOKS_UP.search(name) or _ACTIONS.intersection(words):
        return False
    not_keys = [each for each in map(_words, arguments) if not _KEYS.intersection(each)]
    has_one_question = "search" in words and len(not_keys) == len(arguments) == 1
    return has_one_question or any(_FREE_TEXT.intersection(each) for each in not_keys)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
