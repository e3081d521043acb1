"""One question's trail: it is told what each search found, and says what to search for next."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

from lag_router._hops import features
from lag_router._hops.ranker import Features, Judgement, Ranker
from lag_router._hops.reading import Arrival, Lead, Name, Page, Question
from lag_router._hops.terms import share

_SOURCES = 4  # the likeliest passages, whose links are read
_LIKELY = 0.15  # enough to be one of those, for all but the best
_LINKS = 4  # of each
_WAVE = 2
# The least chance of finding a missing passage for which a search is made.
_WORTH_A_SURPRISE = 0.15  # where the wording gave no sign that one search would not do
_WORTH_A_SEARCH = 0.08  # where it did
_IN_A_CHAIN = 0.3  # the chance from which a passage is placed beside the one that led to it
_HEAD_START = 0.25  # of the first search's passages, where one search was expected to do
_MET = 0.7  # the share of a part that one passage must hold, for it to need no search of its own
_ENGLISH = 0.5  # the least share of its terms that the ranker knows


class Trail:
    def __init__(
        self, question: str, ranker: Ranker, *, expects_hops: bool, own_words: str = ""
    ) -> None:
        self.question = Question(question, ranker.rarity, own_words)
        self.pages: dict[Hashable, Page] = {}
        self._ranker = ranker
        self._expects_hops = expects_hops
        self._parts = [Lead(part.query, chance=1.0) for part in self.question.parts]
        self._followed: list[Lead] = []
        self._best_first: list[Page] | None = None

    def add(self, found: Mapping[Hashable, str], lead: Lead | None = None) -> None:
        """Take in a search's passages, best first. With no lead, it was for the whole question."""
        is_hop = lead is not None and not lead.is_part
        if lead is not None:
            self._followed.append(lead)
        for rank, (key, text) in enumerate(found.items()):
            if key not in self.pages:
                page = self.pages[key] = Page(key, text, self.question, self._ranker.rarity)
                page.own_features = features.of_text(page, self.question)
                if lead and lead.source and lead.name and page.holds(lead.name):
                    page.follow_from(lead.source)
            self.pages[key].arrivals.append(Arrival(rank, lead is None, lead if is_hop else None))
        self._best_first = None

    def next_wave(self) -> list[Lead]:
        """The searches to make side by side. None, once the passages cover the question."""
        parts = [part for part in self._parts if part not in self._followed]
        if parts := [part for part in parts if self._expects_hops or not self._is_met(part)]:
            return parts
        leads = self.leads()
        wave: list[Lead] = []
        for lead in leads:
            is_new = all(features.overlap(lead, other) < 0.5 for other in wave)
            if is_new and lead.chance >= max(self._least_chance(), leads[0].chance / 2):
                wave.append(lead)
        return wave[: _WAVE if self._expects_hops else 1]

    def ranked(self) -> list[Hashable]:
        """The passages, best first, each likely one straight after the one that led to it."""
        if not self._followed:
            return list(self.pages)
        chains: dict[Page, list[Page]] = {}
        placed: set[Page] = set()
        head_start = 0 if self._expects_hops else _HEAD_START
        for page in sorted(
            self._judged(), key=lambda p: -p.chance - head_start * p.was_found_first
        ):
            chain = page.chain if page.chance >= _IN_A_CHAIN else [page]
            chains.setdefault(chain[0], []).extend(p for p in chain if p not in placed)
            placed.update(chain)
        ranked = [page.key for chain in chains.values() for page in chain]
        first = [page for page in self.pages.values() if page.was_found_first]
        asked = set(self.question.terms).difference(*(n.weights for n in self.question.names))
        if self._is_english(asked) and self._is_english(t for page in first for t in page.terms):
            return ranked
        # The ranker learnt from English, so in another language it may only add to one search.
        return list(dict.fromkeys([*(page.key for page in first), *ranked]))

    def leads(self) -> list[Lead]:
        """Every search that might come next, likeliest first."""
        if not (pages := self._judged()):
            return []
        searched = {self.question.text, *(lead.query for lead in self._followed)}
        distinct = {lead.query: lead for lead in reversed(list(self._candidates(pages)))}
        leads = [lead for query, lead in distinct.items() if query and query not in searched]
        hops = sum(not lead.is_part for lead in self._followed)
        progress = features.of_progress(pages, self.question, hops)
        progress["expects_hops"] = self._expects_hops
        rows = [progress | features.of_lead(lead, pages, self._followed) for lead in leads]
        for lead, chance in zip(leads, self._chances("lead", leads, rows), strict=True):
            lead.chance = chance
        return sorted(leads, key=lambda lead: -lead.chance)

    def _least_chance(self) -> float:
        if not self._expects_hops:
            return _WORTH_A_SURPRISE
        # Once one search has proved too few, it is shared out: a long question hides more hops.
        terms = max(len(self.question.weights), 1)
        return _WORTH_A_SEARCH / terms if self._followed else _WORTH_A_SEARCH

    def _is_met(self, part: Lead) -> bool:
        asked = self.question.part_weights[self._parts.index(part)]
        return any(share(asked, page.loose_terms) >= _MET for page in self.pages.values())

    def _is_english(self, terms: Iterable[str]) -> bool:
        """Many languages share English's shortest words, so those tell nothing."""
        words = {t for t in terms if t.isalpha() and (len(t) > 2 or not t.isascii())}
        return sum(word in self._ranker.rarity for word in words) >= _ENGLISH * len(words)

    def _candidates(self, pages: list[Page]) -> Iterator[Lead]:
        for page in _likeliest({page: page.chance for page in pages}):
            unmet = self.question.words_for(page.unmet)
            for name, chance in self._links_of(page):
                yield Lead(" ".join([name.text, *unmet]), page, name, chance)
            if page is pages[0]:
                yield Lead(" ".join(unmet), page)
        for name in self.question.names[:_LINKS]:
            yield Lead(name.text, name=name)

    def _judged(self) -> list[Page]:
        if self._best_first is None and (pages := list(self.pages.values())):
            rows = features.alone(pages, self.question)
            for page, chance in zip(pages, self._chances("alone", pages, rows), strict=True):
                page.chance_alone = chance
            sources = _likeliest({page: page.chance_alone for page in pages})
            for source in sources:
                self._links_of(source)
            bridges = [b for source in sources for b in features.bridges_from(source, pages)]
            rows = features.together(pages, rows, bridges)
            for page, chance in zip(pages, self._chances("together", pages, rows), strict=True):
                page.chance = chance
            self._best_first = sorted(pages, key=lambda page: -page.chance)
        return self._best_first or []

    def _links_of(self, page: Page) -> list[tuple[Name, float]]:
        if page.links is None:
            found = features.of_links(page, self.question, self._ranker.rarity)
            names, rows = [name for name, _ in found], [row for _, row in found]
            chances = self._chances("link", ((page, name) for name in names), rows)
            page.links = sorted(zip(names, chances, strict=True), key=lambda n: -n[1])[:_LINKS]
        return page.links

    def _chances(
        self, judgement: Judgement, subjects: Iterable[object], rows: list[Features]
    ) -> list[float]:
        """Training overrides this, to label the subjects."""
        return self._ranker.chances(judgement, rows)


def _likeliest(chances: dict[Page, float]) -> list[Page]:
    best, *others = sorted(chances, key=lambda page: -chances[page])[:_SOURCES]
    return [best, *(page for page in others if chances[page] >= _LIKELY)]
