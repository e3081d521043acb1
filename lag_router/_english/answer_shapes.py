"""What an answer looks like: a passage with no sum of money doesn't say what a thing costs."""

import re

_NUMBER = (
    r"\d[\d,.]{0,15}|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|\w*(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|half"
)
_PERIOD = r"(?:second|minute|hour|day|night|week|fortnight|month|quarter|year)s?"
_DAY = (
    r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?|January|February|March|April|May|June|July"
    r"|August|September|October|November|December"
)
_SPAN = rf"\b(?i:{_NUMBER}|an?|same|next)[ -](?:\w+ )?{_PERIOD}\b"
_REPEATS = (
    r"\b(?:[Ee]very|[Ee]ach|once|twice|times|\w*(?:dai|hour|night|week|month|ter|year|annual)ly)\b"
)
_CLOCK = rf"\b\d\d?[:.]\d\d\b|\b\d\d? ?[ap]m\b|\b(?:noon|midnight|(?:at|until|by) (?:{_NUMBER}))\b"
# The first whose question matches applies.
_SHAPES = {
    r"how (?:often|frequently|regularly|many times)": _REPEATS,
    r"how (?:long|soon|quickly|fast|early|old)|notice|deadline": _SPAN,
    r"(?:phone|mobile|extension|what number|which number)": r"\d{3}",
    r"(?:cost|price|fee|charge|pay|paid|earn|budget|rent|spend|penalty)s?": (
        r"[$£€¥] ?\d|\d ?(?:%|p\b|per ?cent|cents|dollars|pounds|euros)|\bfree\b"
    ),
    r"what time|what hours": _CLOCK,
    r"when|(?:what|which) (?:year|date|days?|month)": (
        rf"\b(?:{_DAY}|1\d\d\d|20\d\d)\b|{_CLOCK}|{_SPAN}"
    ),
    r"how (?:many|much|big|far|high|large)|limit|capacity|maximum|minimum|temperature": (
        rf"(?<![\w-])(?i:{_NUMBER})\b"
    ),
    r"who|whom": r"[a-z,:|] [A-Z][a-z]+ [A-Z][a-z]",
    r"where|(?:what|which) (?:city|town|country|room|floor|site|building)": (
        r"\b(?:in|at|on|near|from) (?:the )?(?:[A-Z]|\w+ floor|room)"
    ),
}


def answer_shape(question: str) -> re.Pattern[str] | None:
    lower = question.lower()
    matching = (shape for asks, shape in _SHAPES.items() if re.search(rf"\b(?:{asks})\b", lower))
    return next(map(re.compile, matching), None)
