"""Following a question's trail with the gold passages known, to label what the ranker was shown."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from benchmarks.searches import Search
from lag_router._hops.ranker import Features, Judgement, Ranker
from lag_router._hops.reading import Lead, Name, Page
from lag_router._hops.trail import Trail
from training.hops.corpus import Example

Lessons = dict[Judgement, list[tuple[Features, bool]]]
MAX_STEPS = 5


class LabelledTrail(Trail):
    def __init__(
        self,
        example: Example,
        texts: dict[str, str],
        search: Search,
        expects_hops: bool,
        ranker: Ranker,
    ) -> None:
        super().__init__(example.question, ranker, expects_hops=expects_hops)
        self.lessons: Lessons = defaultdict(list)
        self._search = search
        self._gold = {
            key: Page(key, texts[key], self.question, ranker.rarity) for key in example.gold
        }

    def follow(self) -> Lessons:
        self.add(self._found(self.question.text))
        left = MAX_STEPS
        while left and (wave := self.next_wave()[:left]):
            for lead in wave:
                self.add(self._found(lead.query), lead)
            left -= len(wave)
        self.ranked()
        return self.lessons

    def _found(self, query: str) -> dict[Any, str]:
        return {passage.id: passage.text for passage in self._search(query)}

    def _chances(
        self, judgement: Judgement, subjects: Iterable[Any], rows: list[Features]
    ) -> list[float]:
        for subject, row in zip(subjects, rows, strict=True):
            if judgement == "lead":
                self.lessons[judgement].append((row, self._finds_more(subject)))
            elif judgement != "link":
                self.lessons[judgement].append((row, subject.key in self._gold))
            elif subject[0].key in self._gold and len(self._gold) > 1:
                self.lessons[judgement].append((row, self._bridges(*subject)))
        if judgement not in self._ranker.networks:
            return [_first_guess(judgement, row) for row in rows]
        return super()._chances(judgement, subjects, rows)

    def _bridges(self, page: Page, name: Name) -> bool:
        others = {key for key, gold in self._gold.items() if key != page.key and gold.holds(name)}
        return bool(others and others & self._found(name.text).keys())

    def _finds_more(self, lead: Lead) -> bool:
        """A link that stumbles on a passage which doesn't hold it gets no credit."""
        missing = self._gold.keys() - self.pages.keys()
        sought = {key for key in missing if not lead.name or self._gold[key].holds(lead.name)}
        return bool(sought and sought & self._found(lead.query).keys())


def _first_guess(judgement: Judgement, row: Features) -> float:
    """Before there is a network."""
    if judgement == "link":
        return row["rarest"] * row["sentence_place"] * (0.1 if row["phrase"] else 0.5)
    if judgement == "lead":
        return row["prior"]
    return (max(row["height"], row["height_in_part"], row["promise"]) + row["cover_of_part"]) / 2
