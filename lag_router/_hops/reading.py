"""A question and a passage, each read once into what the features compare."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

from lag_router._english.answer_shapes import answer_shape
from lag_router._english.parts import Part, parts_of
from lag_router._english.words import ABBREVIATIONS, ALIKE
from lag_router._hops.links import Link, marked_links
from lag_router._hops.terms import Rarity, share, spaced, terms_in

_READ_CHARACTERS = 4000  # of a passage
_HEADING_TERMS = 12
_OPENING_TERMS = 4
_NOT_ABBREVIATED = "".join(rf"(?<!\b{word}\.)" for word in (*ABBREVIATIONS, "[A-Z]"))
# The last is the end of a table's row, in text that has lost its line breaks.
_SENTENCE_END = re.compile(rf"[.!?]{_NOT_ABBREVIATED} |[\n。！？]|\| (?=\|)")
_WORD_END = re.compile(r"(?:['’]s)?\s+")
_ASIDE = re.compile(r"\([^()]*\)")

Weights = dict[str, float]


class Name(NamedTuple):
    """A link, ready to be looked for."""

    text: str
    weights: Weights
    phrase: str

    @classmethod
    def of(cls, text: str, rarity: Rarity) -> "Name":
        terms = terms_in(text)
        return cls(text, rarity.weights(terms), spaced(terms))


class Question:
    def __init__(self, text: str, rarity: Rarity, own_words: str) -> None:
        self.text = text
        self.terms = terms_in(text)
        self.weights = rarity.weights(self.terms)
        self.alike = frozenset(chain.from_iterable(ALIKE.get(term, ()) for term in self.weights))
        self.pairs = [spaced(pair) for pair in pairwise(self.terms) if rarity.weights(pair)]
        self.names = _names(list(marked_links(text)), rarity)
        self.answer_shape = answer_shape(text)
        self.parts = _parts(text, own_words)
        words = dict.fromkeys(word.strip("?.,;:!()\"'") for word in _WORD_END.split(text))
        self._words = [(word, terms_in(word)) for word in words]
        self.part_weights = [rarity.weights(terms_in(part.query)) for part in self.parts]

    def asked_of(self, terms: frozenset[str]) -> Weights:
        """What concerns a passage with these terms: of a comparison, only its own side."""
        if not self.parts or any(part.leans for part in self.parts):
            return self.weights
        return max(self.part_weights, key=lambda weights: share(weights, terms))

    def words_for(self, terms: Weights) -> list[str]:
        """The question's own words for these terms, in its order."""
        return [word for word, its_terms in self._words if not terms.keys().isdisjoint(its_terms)]

    def loosely_in(self, terms: frozenset[str]) -> set[str]:
        """Its terms that are among these, or whose like are."""
        return {term for term in self.weights if not terms.isdisjoint(ALIKE.get(term, (term,)))}


def _parts(query: str, own_words: str) -> list[Part]:
    """What a follow-up's query took from the history is no part, but belongs with each."""
    if not own_words or own_words not in query:
        return parts_of(query)
    added = query.replace(own_words, " ", 1).replace(": ", " ").split()
    return [Part(" ".join([part.query, *added]), part.leans) for part in parts_of(own_words)]


def _without(weights: Weights, terms: frozenset[str]) -> Weights:
    return {term: weight for term, weight in weights.items() if term not in terms}


def _names(links: list[Link], rarity: Rarity) -> list[Name]:
    """Without those inside another, or a first word that may have its capital from its place."""
    sure = (
        k for k in links if k.kind != "cell" and (k.start or not k.text.istitle() or " " in k.text)
    )
    names = {name.phrase: name for link in sure if (name := Name.of(link.text, rarity)).weights}
    return [name for key, name in names.items() if sum(key in other for other in names) == 1]


class Sentence(NamedTuple):
    text: str
    terms: list[str]
    cover: float
    """The share of what is asked that it holds."""


class Arrival(NamedTuple):
    """How a search found a passage. `lead` is None for the question itself and for its parts."""

    rank: int
    is_whole: bool
    lead: "Lead | None" = None


class Page:
    """A passage, and what is known of it so far."""

    def __init__(self, key: Hashable, text: str, question: Question, rarity: Rarity) -> None:
        self.key = key
        texts = [s for s in _SENTENCE_END.split(text[:_READ_CHARACTERS]) if s and not s.isspace()]
        split = [terms_in(sentence) for sentence in texts]
        terms = list(chain.from_iterable(split))
        self.terms = frozenset(terms)
        self.length = len(terms)
        self.phrase = spaced(terms)
        self.asked = question.asked_of(self.terms)
        self.sentences = [
            Sentence(sentence, its_terms, share(self.asked, set(its_terms)))
            for sentence, its_terms in zip(texts, split, strict=True)
        ]
        has_heading = bool(split) and len(split[0]) <= _HEADING_TERMS
        heading = terms_in(_ASIDE.sub("", texts[0])) if has_heading else terms[:_OPENING_TERMS]
        self.heading = rarity.weights(heading)
        self.loose_terms = question.loosely_in(self.terms)
        self.chain = [self]  # the passages that led here, and then this one
        self.unmet = _without(self.asked, self.terms)  # by the whole chain

        self.arrivals: list[Arrival] = []
        self.own_features: dict[str, float] = {}
        self.links: list[tuple[Name, float]] | None = None  # the likeliest, with their chances
        self.chance_alone = self.chance = 0.0
        self.parent: Page | None = None

    def follow_from(self, parent: "Page") -> None:
        self.parent, self.chain = parent, [*parent.chain, self]
        self.unmet = _without(parent.unmet, self.terms)

    @property
    def was_found_first(self) -> bool:
        return self.arrivals[0].is_whole

    def holds(self, name: Name) -> float:
        """1 for the very words, and less for most of them."""
        if self.terms.isdisjoint(name.weights):
            return 0.0
        if name.phrase in self.phrase:
            return 1.0
        return max(share(name.weights, self.terms) - 0.5, 0.0)

    def is_about(self, name: Name) -> float:
        """How nearly its heading is that name."""
        in_heading = share(name.weights, self.heading)
        return in_heading and in_heading * share(self.heading, name.weights)

    def earliness(self, name: Name) -> float:
        """Near 1 where it opens with that name."""
        at = self.phrase.find(name.phrase)
        return 0.0 if at < 0 else 1 / (1 + at / 40)


@dataclass(eq=False)
class Lead:
    """A search that could be made next."""

    query: str
    source: Page | None = None
    name: Name | None = None
    link_chance: float = 0.0
    chance: float = 0.0

    @property
    def is_part(self) -> bool:
        """Whether the person asked for it. Any other lead is a guess."""
        return self.source is None and self.name is None
