"""The second look, with a real LLM: it should rarely ask about an answerable question."""

from benchmarks.corpus import Corpus
from benchmarks.figures import share
from benchmarks.llm import CountedLLM, llm_options
from lag_router import Config, Passage, Pipeline, Router

PASSAGES, CHARACTERS = 3, 600
MERCURYS = [
    Passage("Mercury, the planet that is closest to the Sun, formed 4.5 billion years ago."),
    Passage("Freddie Mercury, born in Zanzibar in 1946, was the singer of the band Queen."),
    Passage("Project Mercury, begun in 1958, put the first American astronauts into orbit."),
    Passage("The Roman god Mercury was the messenger of the gods, and the patron of merchants."),
]  # fmt: skip
UNCLEAR = (
    "Who is the most famous Mercury?",
    "How old is Mercury?",
    "What is Mercury known for?",
    "Tell me about Mercury",
)


def main() -> None:
    given = llm_options(__doc__, questions=60)
    router, llm = Router(Config(reasoning={"second_look": True})), CountedLLM(given.llm)

    # `retrieve` is forced throughout, so that only the second look can ask.
    for question in UNCLEAR:
        pipeline = Pipeline(llm, lambda _: MERCURYS, router=router, planner=lambda _: [])
        print(question, repr(pipeline.gather(question, force="retrieve").clarification))

    corpus = Corpus(given.data / "qa" / "musique", "single_hop")
    pipeline = Pipeline(
        llm,
        lambda q: [Passage(p.text[:CHARACTERS], p.id) for p in corpus.search(q, PASSAGES)],
        router=router,
        planner=lambda _: [],
    )
    answers = [pipeline.gather(r["text"], force="retrieve") for r in corpus.sample(given.questions)]
    print("asked back", share([answer.decision.route == "clarify" for answer in answers]))
    print("escalated ", share([answer.decision.route == "decompose" for answer in answers]))


if __name__ == "__main__":
    main()
