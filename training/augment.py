"""Variations whose label is known, so that length and manners don't predict the route."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from lag_router._scoring.tokens import Tokenizer
from training.data import Example
from training.descent import Batch, batches
from training.network import targets

_OPENERS = (
    "Hi,", "Hello!", "hey", "Good morning.", "Hi there, quick question:", "Thanks! Also,",
    "ok so", "Sorry to bother you, but", "Great, thank you.", "Dear team,", "One more thing:",
    "Hope you're well.", "pls help", "Just wondering,", "Got it.", "I'm new here.",
)  # fmt: skip
_CLOSERS = ("Thanks!", "thank you", "pls", "Any help appreciated.", "cheers", "It's urgent.")
_JOINERS = (" And ", " Also, ", " ", "\n", " and also ", " Another question: ")
_LOG_LEVELS = ("INFO", "WARN", "ERROR", "DEBUG", "FATAL", "[error]", "level=warn")
_LOG_EVENTS = (
    "connection refused", "request timed out after {n} ms", "retry {n} failed", "job {n} started",
    "GET /api/v2/items/{n} 502", "out of memory in pid {n}", "heartbeat ok", "disk usage at {n}",
    "at com.example.Handler.run(Handler.java:{n})", 'File "main.py", line {n}, in run',
    "permission denied for user {n}", "queue depth {n}", "could not acquire lock", "exit code {n}",
)  # fmt: skip
_LOG_SOURCES = ("worker", "db", "api", "scheduler", "kernel", "auth", "cache", "gateway")
_LOG_TASKS = (
    "Count the failures in the lines above", "Turn these lines into CSV", "Summarise this log",
    "Which of these lines comes last?", "Strip out the timestamps", "Group those lines by level",
)  # fmt: skip

# The vocabulary is in order of frequency, so the words past this id are names and subjects.
_FIRST_RARE_ID, _MASK_ID = 3000, 103


class Plan(NamedTuple):
    """What one stage of training reads."""

    passes: int
    public: int  # rows in each pass, so that their breadth isn't forgotten
    remixed: int = 0


def noisy_passes(
    plan: Plan, own: list[Example], public: list[Example], tokenizer: Tokenizer, rng: random.Random
) -> list[Batch]:
    drawn = passes(plan, own, public, rng)
    return [batch for examples in drawn for batch in noisy_batches(examples, tokenizer, rng)]


def noisy_batches(examples: list[Example], tokenizer: Tokenizer, rng: random.Random) -> list[Batch]:
    encoded = (tokenizer.encode(vary(example, rng).text).ids for example in examples)
    hidden = (_hide_rare(ids, rng) for ids in encoded)
    return batches(list(zip(hidden, map(targets, examples), strict=True)), rng)


def _hide_rare(ids: list[int], rng: random.Random) -> list[int]:
    """Mask a few rare words, so that the model learns a message's form rather than its topic."""
    return [_MASK_ID if id_ >= _FIRST_RARE_ID and rng.random() < 0.15 else id_ for id_ in ids]


def vary(example: Example, rng: random.Random) -> Example:
    """Sometimes add a greeting, a sign-off or a typo."""
    text, roll = example.text, rng.random()
    if example.foreign:
        return example
    if roll < 0.08:
        text = f"{rng.choice(_OPENERS)} {text}"
    elif roll < 0.12:
        text = f"{text} {rng.choice(_CLOSERS)}"
    elif roll < 0.20 and len(text) > 20:
        at = rng.randrange(len(text))
        text = text[:at] + text[at + 1 :]
    return replace(example, text=text)


def passes(
    plan: Plan, own: list[Example], public: list[Example], rng: random.Random
) -> Iterator[list[Example]]:
    """Each pass has all of the project's messages, and a fresh draw of the rest."""
    for _ in range(plan.passes):
        made = joined(own, 400, rng) + _beside_logs(own, 150, rng)
        yield own + made + rng.sample(public, plan.public) + _remixed(own, plan.remixed, rng)


def joined(examples: list[Example], count: int, rng: random.Random) -> list[Example]:
    """Two single questions in one message need two look-ups."""
    singles = [text for text in _look_ups(examples) if text.endswith("?") and len(text) < 80]
    texts = (rng.choice(_JOINERS).join(rng.sample(singles, 2)) for _ in range(count))
    return [Example(text, "decompose", 2, ambiguous=False, several_topics=True) for text in texts]


def _remixed(examples: list[Example], count: int, rng: random.Random) -> list[Example]:
    """Unlabelled text for the teacher to judge: one message's start, and another's end.

    They meet at a word that both have, which keeps most of them grammatical.
    """
    endings = defaultdict(list)
    messages = [example.text.split(" ") for example in examples if not example.foreign]
    for words in messages:
        for position, word in enumerate(words):
            endings[word.lower()].append((words, position))
    made = []
    for words in rng.choices(messages, k=count):
        cut = rng.randrange(len(words))
        other, position = rng.choice(endings[words[cut].lower()])
        made.append(Example(" ".join(words[:cut] + other[position:]), foreign=None))
    return made


def _beside_logs(examples: list[Example], count: int, rng: random.Random) -> list[Example]:
    """A pasted log doesn't make a message self-contained. What is asked of it decides."""
    questions, made = _look_ups(examples), []
    for _ in range(count):
        if rng.random() < 0.2:
            asked = Example(rng.choice(_LOG_TASKS), "direct", 0, ambiguous=False)
        else:
            asked = Example(rng.choice(questions), "retrieve", 1, ambiguous=False)
        parts = [_log(rng), asked.text]
        made.append(replace(asked, text="\n".join(parts[:: rng.choice((1, 1, -1))])))
    return made


def _look_ups(examples: list[Example]) -> list[str]:
    return [example.text for example in examples if example.route == "retrieve"]


def _log(rng: random.Random) -> str:
    level, source = rng.choice(_LOG_LEVELS), rng.choice(_LOG_SOURCES)
    day = rng.choice(("", "Mar 14 ", f"{rng.randint(2019, 2030)}-0{rng.randint(1, 9)}-17 "))
    return "\n".join(
        f"{day}{rng.randint(10, 23)}:{rng.randint(10, 59)}:{rng.randint(10, 59)} {level} {source} "
        + rng.choice(_LOG_EVENTS).format(n=rng.randint(1, 999))
        for _ in range(rng.randint(2, 10))
    )
