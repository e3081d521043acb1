"""How often the right source is chosen, beside other routers, and what is flagged off topic."""

import operator
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from benchmarks.figures import options, share
from benchmarks.llm import CountedLLM
from benchmarks.sources import peers
from benchmarks.sources.questions import Application, applications
from lag_router import Config, Decision, Router, Source

Outcomes = dict[str, list[bool]]


def router_for(sources: Sequence[Source], **settings: Any) -> Router:
    """Patient, or keywords would stand in while the embedder loads."""
    config = Config(providers={"timeout": 600}, sources=settings)
    return Router(config, sources=sources, embedder=peers.embed)


def decide(router: Router, texts: Sequence[str]) -> list[Decision]:
    """Forced, so that the figures are of the choice alone, and don't move with the model."""
    return router.route_batch(texts, force="retrieve")


def measure(application: Application, others: Sequence[Application]) -> Outcomes:
    sources, questions = application.sources, application.questions
    texts, right = [q.text for q in questions], [q.source for q in questions]
    bare = [replace(source, examples=()) for source in sources]
    ours, ours_bare = router_for(sources), router_for(bare)
    decisions, bare_decisions = decide(ours, texts), decide(ours_bare, texts)
    chosen = {
        "lag-router": [decision.source for decision in decisions],
        "semantic-router": map(peers.semantic_router(sources), texts),
        "EmbeddingSingleSelector": map(peers.embedding_selector(sources), texts),
        "lag-router, no examples": [decision.source for decision in bare_decisions],
        "EmbeddingSingleSelector, no examples": map(peers.embedding_selector(bare), texts),
        "lag-router, BM25": [d.source for d in decide(Router(sources=sources), texts)],
    }
    outcomes = {name: [*map(operator.eq, right, each)] for name, each in chosen.items()}
    judged = list(zip(right, decisions, strict=True))
    outcomes["deferred"] = ["close_sources" in decision.flags for decision in decisions]
    outcomes["right when not deferred"] = [r == d.source for r, d in judged if len(d.sources) == 1]
    outcomes["right source is searched"] = [r in d.sources for r, d in judged]

    def flagged(router: Router, asked: Sequence[str]) -> list[bool]:
        return ["off_topic" in decision.flags for decision in decide(router, asked)]

    strict = router_for(sources, off_topic_below=0.35)
    elsewhere = random.Random(0).sample([q.text for o in others for q in o.questions], 100)
    for name, router in {"": ours, ", no examples": ours_bare, ", at 0.35": strict}.items():
        outcomes[f"on topic, flagged{name}"] = flagged(router, texts)
        outcomes[f"trivia, flagged{name}"] = flagged(router, application.off_topic)
        outcomes[f"other applications' questions, flagged{name}"] = flagged(router, elsewhere)

    for question in application.follow_ups:
        for name, history in {"with": question.history, "without": None}.items():
            decision = ours.route(question.text, history, force="retrieve")
            right_one, off_topic = decision.source == question.source, "off_topic" in decision.flags
            outcomes.setdefault(f"follow-up {name} history, right", []).append(right_one)
            outcomes.setdefault(f"follow-up {name} history, flagged", []).append(off_topic)
    return outcomes


def compare_with_llm(found: Sequence[Application], url: str, count: int) -> None:
    llm, outcomes = CountedLLM(url, max_tokens=8), defaultdict(list)
    for application in found:
        theirs = peers.llm_selector(application.sources, llm)
        ours = router_for(application.sources)
        for text, source, _ in random.Random(0).sample(application.questions, count // len(found)):
            outcomes["LLM selector"].append(theirs(text) == source)
            outcomes["lag-router"].append(decide(ours, [text])[0].source == source)
    for name, each in outcomes.items():
        print(f"Sample, {name}: {share(each)}")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--llm", help="an OpenAI-protocol server's URL, to compare with an LLM")
    parser.add_argument("--sample", type=int, default=48, help="questions for the LLM")
    arguments = parser.parse_args()
    found = applications(arguments.split, arguments.data)

    table: dict[str, Outcomes] = defaultdict(lambda: defaultdict(list))
    for application in found:
        others = [other for other in found if other is not application]
        for row, outcomes in measure(application, others).items():
            table[row][application.setting] += outcomes
    for row, settings in table.items():
        each = ", ".join(f"{name} {sum(o) / len(o):.1%}" for name, o in settings.items())
        print(f"{row}: {share([x for outcomes in settings.values() for x in outcomes])}; {each}")
    if arguments.llm:
        compare_with_llm(found, arguments.llm, arguments.sample)


if __name__ == "__main__":
    main()
