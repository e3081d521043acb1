"""What the ranker sees. No feature names a word, so what it learns carries to other corpora."""

import math
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from lag_router._english.words import RELATIVE_WORDS
from lag_router._hops.links import KINDS, Link, marked_links, phrases
from lag_router._hops.ranker import Features
from lag_router._hops.reading import Lead, Name, Page, Question, Sentence
from lag_router._hops.terms import Rarity, share, terms_in

_SENTENCES_WITH_LINKS = 5
_SENTENCES_WITH_PHRASES = 1
_MAX_LINKS = 24  # of a passage
_NEARBY_TERMS = 8


class Bridge(NamedTuple):
    """Two passages that hold the same link."""

    source: Page
    target: Page
    name: Name
    link_chance: float
    holders: int
    """How many other passages than the source hold it."""
    cover: float
    """The share of what the source left unmet that the target holds."""


def of_text(page: Page, question: Question) -> Features:
    """Those of a passage that no later search changes."""
    names, weights = question.names, question.weights
    held = [page.holds(name) for name in names]
    shape, nearest_first = question.answer_shape, sorted(page.sentences, key=lambda s: -s.cover)
    answer = next((s for s in nearest_first if shape.search(s.text)), None) if shape else None
    return {
        "cover": share(weights, page.terms),
        "cover_of_part": share(page.asked, page.terms),
        "loose_cover": share(page.asked, page.loose_terms),
        "sentence_cover": max((sentence.cover for sentence in page.sentences), default=0),
        "pairs": sum(pair in page.phrase for pair in question.pairs) / (len(question.pairs) or 1),
        "rarest_met": max((w for term, w in weights.items() if term in page.terms), default=0),
        "rarest_unmet": max((w for t, w in page.asked.items() if t not in page.terms), default=0),
        "heading_asked": share(page.heading, weights),
        "holds_a_name": max(held, default=0),
        "share_of_names": sum(held) / (len(names) or 1),
        "about_a_name": max(map(page.is_about, names), default=0),
        "opens_with_a_name": max(map(page.earliness, names), default=0),
        "may_answer": answer is not None,
        "cannot_answer": bool(shape) and answer is None,
        "answer_cover": answer.cover if answer else 0,
        "length": math.log1p(page.length),
        "question_weight": math.log1p(sum(weights.values())),
        "question_names": min(len(names), 3),
        "has_parts": bool(question.parts),
    }


def alone(pages: Sequence[Page], question: Question) -> list[Features]:
    holders = {term: sum(term in page.terms for page in pages) for term in question.weights}
    telling = {term: w / holders[term] for term, w in question.weights.items() if holders[term]}
    best = {
        name: max(page.own_features[name] for page in pages)
        for name in ("cover_of_part", "sentence_cover", "pairs", "about_a_name", "holds_a_name")
    }
    return [
        page.own_features
        | {f"{name}_behind": most - page.own_features[name] for name, most in best.items()}
        | {"telling_cover": share(telling, page.terms)}
        | _of_arrivals(page)
        for page in pages
    ]


def _of_arrivals(page: Page) -> Features:
    whole = part = hop = promise = total = 0.0
    for rank, is_whole, lead in page.arrivals:
        height = 1 / (1 + rank)
        total += height
        if lead:
            hop = max(hop, height)
            promise = max(
                promise, height * lead.chance * (page.holds(lead.name) if lead.name else 1)
            )
        elif is_whole:
            whole = max(whole, height)
        else:
            part = max(part, height)
    return {
        "height": whole,
        "found_first": whole > 0,
        "height_in_part": part,
        "height_in_hop": hop,
        "promise": math.sqrt(promise),
        "heights": math.log1p(total),
    }


def of_links(page: Page, question: Question, rarity: Rarity) -> list[tuple[Name, Features]]:
    """Each link that the passage adds to the question, where it stands nearest to what is asked."""
    found: dict[str, tuple[Name, Features]] = {}
    order = sorted(range(len(page.sentences)), key=lambda at: -page.sentences[at].cover)
    unmet = page.unmet
    for place, at in enumerate(order[:_SENTENCES_WITH_LINKS]):
        sentence = page.sentences[at]
        links = list(marked_links(sentence.text))
        shared = {
            "sentence_cover": sentence.cover,
            "sentence_place": 1 / (1 + place),
            "sentence_number": math.log1p(at),
            "sentence_links": math.log1p(len(links)),
            "passage_cover": page.own_features["cover_of_part"],
            "passage_about_a_name": page.own_features["about_a_name"],
            "passage_is_a_hop": page.parent is not None,
            "passage_length": page.own_features["length"],
            "unmet": math.log1p(sum(unmet.values())),
        }
        plain = phrases(sentence.text, question.weights) if place < _SENTENCES_WITH_PHRASES else ()
        plain = (k for k in plain if not any(k.text in link.text for link in links))
        for link in (*links, *plain):
            if len(found) == _MAX_LINKS:
                break
            name = Name.of(link.text, rarity)
            is_new = name.phrase not in found and name.weights.keys() - question.weights.keys()
            if is_new:
                is_inside = any(link.text in k.text and link.text != k.text for k in links)
                features = _of_name(name, link, page, question) | {"inside_another": is_inside}
                found[name.phrase] = (
                    name,
                    features | shared | _of_place(name, link, sentence, question),
                )
    return list(found.values())


def _of_name(name: Name, link: Link, page: Page, question: Question) -> Features:
    weights, text = name.weights.values(), link.text
    return {kind: link.kind == kind for kind in KINDS} | {
        "terms": min(len(weights), 5),
        "one_term": len(weights) == 1,
        "rarest": max(weights),
        "commonest": min(weights),
        "has_digit": any(map(str.isdigit, text)),
        "has_letter": any(map(str.isalpha, text)),
        "starts_with_digit": text[0].isdigit(),
        "two_capitalised_words": text.istitle() and text.count(" ") == 1,
        "lower_case": text.islower(),
        "upper_case": text.isupper(),
        "asked": share(name.weights, question.weights),
        "is_heading": page.is_about(name),
        "in_heading": share(name.weights, page.heading),
        "repeats": math.log1p(page.phrase.count(name.phrase)),
        "earliness": page.earliness(name),
    }


def _of_place(name: Name, link: Link, sentence: Sentence, question: Question) -> Features:
    start = len(terms_in(sentence.text[: link.start]))
    end = start + name.phrase.count(" ") - 1
    before = sentence.terms[max(start - _NEARBY_TERMS, 0) : start][::-1]
    after = sentence.terms[end : end + _NEARBY_TERMS]
    previous = before[0] if before else ""
    following = sentence.text[link.start + len(link.text) :][:2]
    asked, alike = question.weights, question.alike
    return {
        "asked_before": _nearness(before, asked),
        "asked_after": _nearness(after, asked),
        "weight_before": share(asked, before),
        "weight_after": share(asked, after),
        "alike_before": _nearness(before, alike),
        "alike_after": _nearness(after, alike),
        "agent_of_asked": previous == "by" and any(t in asked or t in alike for t in before[1:4]),
        "opens_sentence": not before,
        "ends_clause": not following[1:].isalpha(),
        "after_by": previous == "by",
        "after_of": previous == "of",
        "after_in": previous in ("in", "at"),
        "after_to": previous in ("to", "from", "under", "on", "as", "with"),
        "after_a": previous in ("a", "an"),
        "after_the": previous == "the",
        "after_asked": previous in asked or previous in alike,
        "before_asked": bool(after) and after[0] in asked,
        "in_a_list": previous == "and" or sentence.text.endswith(", ", 0, link.start),
    }


def _nearness(terms: list[str], sought: Container[str]) -> float:
    for distance, term in enumerate(terms, 1):
        if term in sought:
            return 1 / math.sqrt(distance)
    return 0


def bridges_from(source: Page, pages: Sequence[Page]) -> Iterator[Bridge]:
    unmet = source.unmet
    for name, chance in source.links or ():
        holders = [page for page in pages if page is not source and page.holds(name)]
        for page in holders:
            yield Bridge(source, page, name, chance, len(holders), share(unmet, page.loose_terms))


def strength(bridge: Bridge) -> float:
    """Enough to choose, among the bridges to a passage, the one to show the ranker."""
    fit = 0.3 + bridge.cover + bridge.target.is_about(bridge.name)
    held = bridge.target.holds(bridge.name) / math.sqrt(bridge.holders)
    return bridge.source.chance_alone * bridge.link_chance * held * fit


def together(
    pages: Sequence[Page], rows: Sequence[Features], bridges: Sequence[Bridge]
) -> list[Features]:
    weakest_first = sorted(bridges, key=strength)
    inward = {bridge.target: bridge for bridge in weakest_first}
    outward = {bridge.source: bridge for bridge in weakest_first}
    strongest = {(bridge.source, bridge.name.phrase): strength(bridge) for bridge in weakest_first}
    best, *others = sorted(pages, key=lambda page: -page.chance_alone)[:2]
    described = []
    for page, row in zip(pages, rows, strict=True):
        other = others[0] if page is best and others else best
        into, out = inward.get(page), outward.get(page)
        described.append(
            row
            | {
                "alone": _logit(page.chance_alone),
                "other_alone": other.chance_alone,
                "adds_to_other": share(other.unmet, page.terms),
                "adds_loosely": share(other.unmet, page.loose_terms),
                "like_other": share(page.heading, other.heading),
                "in_strength": math.sqrt(strength(into)) if into else 0,
                "in_lead": strength(into) / (strongest[into.source, into.name.phrase] or 1)
                if into
                else 0,
                "in_source": into.source.chance_alone if into else 0,
                "in_anchored": _anchored(into.source) if into else 0,
                "in_link": math.sqrt(into.link_chance) if into else 0,
                "in_cover": into.cover if into else 0,
                "in_holders": 1 / into.holders if into else 0,
                "in_held": page.holds(into.name) if into else 0,
                "in_about": page.is_about(into.name) if into else 0,
                "in_early": page.earliness(into.name) if into else 0,
                "out_strength": math.sqrt(strength(out)) if out else 0,
                "out_target": out.target.chance_alone if out else 0,
                "out_anchored": _anchored(out.target) if out else 0,
                "out_cover": out.cover if out else 0,
            }
        )
    return described


def of_progress(pages: Sequence[Page], question: Question, hops: int) -> Features:
    """How far the passages, best first, cover the question."""
    best = pages[0]
    likely = {term for page in pages[:3] if page.chance > 0.3 for term in page.loose_terms}
    chances = [*(page.chance for page in pages[:3]), 0, 0]
    later_terms = question.terms[2:]
    return {
        "best": chances[0],
        "second": chances[1],
        "third": chances[2],
        "best_cover": best.own_features["loose_cover"],
        "best_sentence_cover": best.own_features["sentence_cover"],
        "best_rarest_unmet": best.own_features["rarest_unmet"],
        "most_cover": max(page.own_features["cover"] for page in pages),
        "likely_cover": share(question.weights, likely),
        "best_may_answer": best.own_features["may_answer"],
        "best_cannot_answer": best.own_features["cannot_answer"],
        "best_answer_cover": best.own_features["answer_cover"],
        "best_names": best.own_features["share_of_names"],
        "best_height": max(1 / (1 + arrival.rank) for arrival in best.arrivals),
        "best_link": max((chance for _, chance in best.links or ()), default=0),
        "best_hop": max((page.chance for page in pages if page.parent), default=0),
        "hops": math.log1p(hops),
        "has_hopped": hops > 0,
        "question_weight": best.own_features["question_weight"],
        "has_parts": bool(question.parts),
        "relative_clauses": min(sum(term in RELATIVE_WORDS for term in later_terms), 2),
        "possessives": min(later_terms.count("of") + later_terms.count("s"), 3),
        "definites": min(question.terms.count("the"), 4),
    }


def of_lead(lead: Lead, pages: Sequence[Page], followed: Sequence[Lead]) -> Features:
    source, name = lead.source, lead.name
    unmet = source.unmet if source else {}
    holders = [page for page in pages if name and page is not source and page.holds(name) == 1]
    source_chance = source.chance if source else 0
    children = [page.chance for page in pages if source and page.parent is source]
    return {
        "prior": math.sqrt(source_chance * lead.link_chance),
        "source": source_chance,
        "link": _logit(lead.link_chance) if source and name else 0,
        "from_question": source is None,
        "unmet_only": name is None,
        "depth": len(source.chain) if source else 0,
        "source_cover": source.own_features["loose_cover"] if source else 0,
        "source_anchored": _anchored(source) if source else 0,
        "has_names": pages[0].own_features["question_names"] > 0,
        "source_cannot_answer": source.own_features["cannot_answer"] if source else 0,
        "unmet": math.log1p(sum(unmet.values())),
        "nothing_unmet": not unmet,
        "name_weight": min(sum(name.weights.values()), 3) if name else 0,
        "holders": len(holders) / len(pages),
        "no_holder": not holders,
        "best_holder": max((page.chance for page in holders), default=0),
        "holder_about": max((page.is_about(name) for page in holders if name), default=0),
        "holder_cover": max((share(unmet, page.loose_terms) for page in holders), default=0),
        "link_behind": source.links[0][1] - lead.link_chance if source and source.links else 0,
        "best_child": max(children, default=0),
        "tried_from_source": min(sum(other.source is source for other in followed), 3),
        "tried_name": max((overlap(lead, other) for other in followed), default=0),
    }


def overlap(lead: Lead, other: Lead) -> float:
    """The share of one's link that the other's holds."""
    return share(lead.name.weights, other.name.weights) if lead.name and other.name else 0


def _anchored(page: Page) -> float:
    """Whether its chain starts from something that the question names."""
    return max(each.own_features["holds_a_name"] for each in page.chain)


def _logit(chance: float) -> float:
    return math.log((chance + 1e-3) / (1 - chance + 1e-3))
