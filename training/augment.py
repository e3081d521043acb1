"""Variations whose label is known, so that length, manners and history don't predict the route."""

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from training import trimmings
from training.data import Example, Turns, content_words, has_pronoun

_JOINERS = (" And ", " Also, ", " ", "\n", " and also ", " Another question: ")
_CHANGEABLE = [
    re.compile(pattern)
    for pattern in (
        r"(?<= )(?:19|20)\d\d\b",
        r"(?<= )\d{1,3}(?=[ ?])",
        r"(?:(?<= in )|(?<= for )|(?<= to )|(?<= at ))[A-Z][a-z]+(?: [A-Z][a-z]+)*",
    )
]
_POINTER = re.compile(
    r"^(?:and|what about|how about)\b|\b(?:that|those|these|ones?|there|other|again)\b", re.I
)
_STATEMENT = re.compile(r"(?<=\. )[A-Z][^.?!\n]{25,140}\.(?= )")
_SEARCHING = ("retrieve", "decompose")


class Augmenter:
    """Makes examples from the project's own, each within one language."""

    def __init__(self, own: list[Example], rng: random.Random) -> None:
        self._rng = rng
        self._first = [e for e in own if e.route and not e.history and e.source != "replies"]
        self._whole = [e for e in self._first if _stands_alone(e)]
        self._unclear = [e for e in self._first if e.route == "clarify"]
        self._unclear += [_alone(e) for e in own if e.unclear_alone and _points_back(e)]
        self._singles = list(filter(_is_one_question, self._whole))
        self._questions = _by_language(self._singles)
        self._changeable = [
            [(e.text, found[0]) for e in self._questions["en"] if (found := kind.search(e.text))]
            for kind in _CHANGEABLE
        ]
        self._conversations = _by_language(e for e in own if e.history and e.route in _SEARCHING)
        self._statements: dict[str, list[str]] = defaultdict(list)
        for language, turn in sorted({(e.language, t) for e in own for t in e.history}):
            if turn[0] == "assistant" and turn[1].endswith((".", "。", "।")) and len(turn[1]) > 25:
                self._statements[language].append(turn[1])
        for example in own:
            if example.source in ("stories", "pastes") and example.route == "retrieve":
                self._statements["en"] += _STATEMENT.findall(example.text)

    def made(self) -> list[Example]:
        counts: dict[Callable[[], Example], int] = {
            self.joined: 700,
            self._after_another_subject: 1200,
            self._unclear_still: 2200,
            self._amid_a_paste: 1200,
            self._with_one_thing_changed: 900,
            self._asked_again: 300,
            self._vague_reply: 300,
        }
        return [make() for make, count in counts.items() for _ in range(count)]

    def varied(self, example: Example) -> Example:
        rng = self._rng
        if example.source == "replies" and "\n" in example.text:
            example = self._as_an_exchange(example)
        elif example.history and example.needs is not None:
            example = replace(example, history=self._longer(example))
        elif not example.history and example.route and rng.random() < 0.04:
            example = replace(example, history=trimmings.greeting(example.language, rng))
        return replace(example, text=trimmings.trimmed(example.text, example.language, rng))

    def joined(self) -> Example:
        """Two single questions in one message need two look-ups."""
        first = self._rng.choice(self._singles)
        second = self._rng.choice(self._questions[first.language])
        joiner = self._rng.choice(_JOINERS) if first.language == "en" else " "
        text = first.text + joiner + second.text
        return replace(first, text=text, route="decompose", look_ups=2, several_topics=True)

    def remixed(self, count: int) -> list[Example]:
        """Unlabelled text for the teacher to judge: one message's start, and another's end.

        They meet at a word that both have, which keeps most of them grammatical. Each language
        has an equal share.
        """
        rng, made = self._rng, []
        short = _by_language(e for e in self._first if len(e.text) < 160)
        for language, examples in short.items():
            space = "" if language in ("zh", "ja") else " "
            messages = [e.text.split(space) if space else list(e.text) for e in examples]
            endings = defaultdict(list)
            for words in messages:
                for position, word in enumerate(words):
                    endings[word.lower()].append(words[position:])
            for words in rng.choices(messages, k=count // len(short)):
                cut = rng.randrange(len(words))
                text = space.join(words[:cut] + rng.choice(endings[words[cut].lower()]))
                made.append(Example(text, language=language))
        return made

    def _after_another_subject(self) -> Example:
        example = self._rng.choice(self._whole)
        return replace(example, history=self._history_in(example.language))

    def _unclear_still(self) -> Example:
        """A follow-up with no history, or with only manners, has nothing to refer to."""
        example = self._rng.choice(self._unclear)
        if self._rng.random() < 0.6 and example.relation is None:
            return example
        history = trimmings.greeting(example.language, self._rng)
        return replace(example, history=history, relation="none", needs=())

    def _amid_a_paste(self) -> Example:
        """A paste doesn't make a message self-contained. What is asked of it decides."""
        rng = self._rng
        example = rng.choice(self._singles)
        is_english = example.language == "en"
        count = rng.choice((2, 3, 5, 8, 14, 25, 40))
        if is_english and rng.random() < 0.25:
            lines = trimmings.log(count, rng)
        else:
            lines = rng.choices(self._statements[example.language], k=count)
        if is_english and rng.random() < 0.25:
            lines.insert(rng.choice((0, 0, len(lines))), trimmings.task(rng))
            return Example("\n".join(lines), "direct", 0, ambiguous=False, difficult=False)
        lines.insert(rng.choice((0, count, count, rng.randrange(count))), example.text)
        return replace(example, text="\n".join(lines))

    def _with_one_thing_changed(self) -> Example:
        """The rest of the earlier question is borrowed, and never the number or name replaced."""
        rng = self._rng
        (asked, old), (_, new) = rng.choices(rng.choice(self._changeable), k=2)
        if new[0].isdigit():
            new = str(int(old) + rng.choice((-2, -1, 1, 2, 10)))
        text = trimmings.elliptical(new, rng)
        return self._following(asked, text, content_words(asked.replace(old, " ")))

    def _asked_again(self) -> Example:
        asked = self._rng.choice(self._questions["en"]).text
        return self._following(asked, trimmings.doubt(self._rng), content_words(asked))

    def _following(self, asked: str, text: str, needs: tuple[str, ...]) -> Example:
        history = ("user", asked), ("assistant", trimmings.short_answer(self._rng))
        example = Example(text, "retrieve", 1, ambiguous=False)
        return replace(example, history=history, relation="follow_up", needs=needs)

    def _vague_reply(self) -> Example:
        """It is still a reply to the question back, so the router won't ask a second time."""
        rng = self._rng
        asked = rng.choice([e for e in rng.sample(self._unclear, 40) if e.language == "en"]).text
        history = (("user", asked), ("assistant", trimmings.question_back(rng)))
        history = history[: 1 if rng.random() < 0.3 else 2]
        return Example(trimmings.shrug(rng), history=history, relation="clarified", needs=None)

    def _as_an_exchange(self, example: Example) -> Example:
        asked, _, reply = example.text.partition("\n")
        history = ("user", asked), ("assistant", trimmings.question_back(self._rng))
        needs = content_words(asked) if example.route in _SEARCHING else None
        return replace(example, text=reply, history=history, relation="clarified", needs=needs)

    def _longer(self, example: Example) -> Turns:
        """An older subject, a wordier answer or a thank-you changes nothing."""
        rng, history, roll = self._rng, example.history, self._rng.random()
        if roll < 0.15 and len(history) == 2:
            return (*self._history_in(example.language)[-2:], *history)
        if example.relation in ("follow_up", "none") and example.language == "en":
            if roll < 0.19 and len(history) == 2:
                return (*history, *trimmings.thanks(rng))
            if roll < 0.25:
                role, said = history[-1]
                return (*history[:-1], (role, f"{said} {trimmings.afterthought(rng)}"))
        return history

    def _history_in(self, language: str) -> Turns:
        return self._rng.choice(self._conversations[language]).history


def _by_language(examples: Iterable[Example]) -> dict[str, list[Example]]:
    grouped = defaultdict(list)
    for example in examples:
        grouped[example.language].append(example)
    return grouped


def _alone(example: Example) -> Example:
    return replace(example, route="clarify", ambiguous=True, history=(), relation=None, needs=None)


def _points_back(example: Example) -> bool:
    """A first message about "the fee" means the one that is indexed, whatever its writer marked."""
    if example.language != "en":
        return True
    return has_pronoun(example.text) or bool(_POINTER.search(example.text))


def _stands_alone(example: Example) -> bool:
    """A fragment or a pronoun could be taken to lean on whatever came before it."""
    shortest = 12 if example.language in ("zh", "ja", "ko") else 30
    is_whole = shortest < len(example.text) < 140 and not has_pronoun(example.text)
    return is_whole and example.route != "clarify"


def _is_one_question(example: Example) -> bool:
    return example.route == "retrieve" and example.text[-1] in "?？؟" and len(example.text) < 90
