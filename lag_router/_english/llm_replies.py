"""The English that an LLM puts round a plan or an answer."""

import re

NUMBERED = re.compile(
    r"[-*•#\s]*\(?(?:(?:step|sub-?question|question|q) ?)?(\d{1,3})(?:[.):](?!\d)| [-–] )",
    re.IGNORECASE,
)
OWN_ANSWER = re.compile(r"(?<=\?)\s+\(?(?:answer\b|a:|[-=]>|→|-\s).*", re.IGNORECASE)
OWN_ANSWERS = re.compile(r"^[#* ]*(?:final )?answers?:?[*: ]*$", re.IGNORECASE | re.MULTILINE)
REMARK = re.compile(r"(?:would|do) you|does (?:that|this) (?:help|work)|shall i|sure", re.I)
QUESTION_MARKS = ("?", "？", "؟")
QUESTION_KEYS = ("question", "sub_question", "subquestion", "query", "text", "step")

LEAD_IN = re.compile(r"(?:sure|certainly|of course|okay)[!.]?|```\w*", re.IGNORECASE)
LABEL = re.compile(r"^(?:answer|question|standalone question|rewritten)\s*:\s*", re.IGNORECASE)
# "None of the pumps" and "nonexempt" are answers, so only whole statements of ignorance count.
DOES_NOT_SAY = re.compile(
    r"""(?:the\ answer\ is\ )?(?:unknown|n/a)(?:\W*$|[.,:;]) | .*\b(?-i:UNKNOWN)\b
      | not\ (?:mentioned|stated|specified|provided|found)\W*$
      | (?:sorry,?\ )?i\ (?:do\ ?n['’o]t\ know|can(?:no|['’])t\ (?:determine|find|tell|answer))
      | (?:there\ is\ )?(?:no|not\ enough)\ (?:information|mention)\b
      | .{0,40}\b(?:passages?|text|context|documents?)\ (?:provided\ )?do(?:es)?\ ?n['’o]t
        \ (?:say|state|mention|specify|provide|contain|give|include|answer)
      | .{0,120}\bnot\ (?:\w+\ ){1,2}in\ the\ (?:\w+\ )?(?:passages?|text|context)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)

_WORD = re.compile(r"\w+(?:[-./+#]\w+)*")
# What a good rewrite may drop: words that point back, and those that only hold a sentence together.
_DISPENSABLE = re.compile(
    r"""it|its|this|that|these|those|they|them|their|he|him|his|she|her|there|ones?|same
      | what|which|who|when|where|how|about|and|but|so|then|also|too|an?|the|of|in|on|at|to|for
      | is|are|was|were|be|do|does|did|has|have|can|could|shall|would|i|me|my|you|your|s
      | yes|ok|okay|sure|please|like|want|look|up|find""",
    re.VERBOSE,
)


def telling_words(text: str) -> set[str]:
    words = (word for word in _WORD.findall(text.lower()) if not _DISPENSABLE.fullmatch(word))
    return {word.removesuffix("s") for word in words}


def subjects_of(question: str) -> set[str]:
    words = set(re.findall(r"\w{4,}", question.lower()))
    return words - {"what", "when", "where", "which", "does"}
