"""2Wiki, planned by a real LLM and read by an extractive model: gold passages found."""

import threading
from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from benchmarks.corpus import Corpus, gold_found
from benchmarks.figures import Row, estimate
from benchmarks.llm import CountedLLM, llm_options
from lag_router import Passage, Pipeline

READER = "distilbert/distilbert-base-cased-distilled-squad"
MAX_SPAN_TOKENS = 12


class ExtractiveReader:
    """Takes the likeliest span of the top passage."""

    def __init__(self) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(READER)
        self._model = AutoModelForQuestionAnswering.from_pretrained(READER)
        self._lock = threading.Lock()  # the tokenizer changes its own settings as it runs

    def __call__(self, question: str, passages: Sequence[Passage]) -> str:
        text = passages[0].text
        with self._lock, torch.no_grad():
            tokens = self._tokenizer(
                question, text, truncation="only_second", max_length=384, return_tensors="pt"
            )
            scores = self._model(tokens.input_ids, tokens.attention_mask)
        inside = torch.tensor([part == 1 for part in tokens.sequence_ids()])
        allowed = (inside[:, None] & inside[None, :]).triu().tril(MAX_SPAN_TOKENS)
        spans = scores.start_logits[0, :, None] + scores.end_logits[0, None, :]
        first, last = divmod(int(spans.masked_fill(~allowed, -torch.inf).argmax()), len(inside))
        return text[tokens.token_to_chars(first).start : tokens.token_to_chars(last).end]


def report(corpus: Corpus, rows: list[Row], llm: CountedLLM) -> None:
    pipeline = Pipeline(llm, corpus.search, reader=ExtractiveReader())
    answers = [pipeline.gather(row["text"], force="decompose") for row in rows]
    ours = [gold_found(row, answer.sources) for row, answer in zip(rows, answers, strict=True)]
    as_many = [
        gold_found(row, corpus.search(row["text"], len(answer.sources)))
        for row, answer in zip(rows, answers, strict=True)
    ]
    print(f"n = {len(rows)}; {np.mean([len(a.sources) for a in answers]):.1f} passages a question")
    print(
        "one search, 5 passages ", estimate([gold_found(r, corpus.search(r["text"])) for r in rows])
    )
    print("one search, as many    ", estimate(as_many))
    print("lag-router             ", estimate(ours), llm.cost(len(rows)))
    print("the difference, paired ", estimate(np.subtract(ours, as_many)))
    print("with no usable plan    ", sum("no_plan" in answer.flags for answer in answers))


if __name__ == "__main__":
    given = llm_options(__doc__, questions=150)
    wiki = Corpus(given.data / "qa" / "2wiki")
    report(wiki, wiki.sample(given.questions), CountedLLM(given.llm))
