"""The English that an LLM puts round a plan or an answer."""

import re

NUMBERED = re.compile(
    r"[-*•#\s]*\(?(?:(?:step|sub-?question|question|q) ?)?(\d{1,3})(?:[.):](?!\d)| [-–] )",
    re.IGNORECASE,
)
OWN_ANSWER = re.compile(r"(?<=\?)\s+\(?(?:answer\b|a:|[-=]>|→|-\s).*", re.IGNORECASE)
OWN_ANSWERS = re.compile(r"^[#* ]*(?:final )?answers?:?[*: ]*$", re.IGNORECASE | re.MULTILINE)
REMARK = re.compile(r"(?:would|do) you|does (?:that|this) (?:help|work)|shall i|sure", re.I)
QUESTION_KEYS = ("question", "sub_question", "subquestion", "query", "text", "step")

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

NAMED_LIKE_A_SEARCH = re.compile(
    "search|retriev|look_?up", re.IGNORECASE
)  # of a tool that it calls


def subjects_of(question: str) -> set[str]:
    words = set(re.findall(r"\w{4,}", question.lower()))
    return words - {"what", "when", "where", "which", "does"}
