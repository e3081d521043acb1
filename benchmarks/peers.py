"""Other routers, each set up as well as we can, as functions from a message to a route."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable
from hashlib import sha256
from itertools import product

import numpy as np
from huggingface_hub import hf_hub_download

from benchmarks.cache import cache
from benchmarks.llm import CountedLLM
from lag_router import ROUTES
from training.data import Example

Peer = Callable[[str], str]

_LLM_ROUTER = """Choose what the user's message needs. Reply with one word.
direct: no look-up. Small talk, or a task whose material is all in the message.
retrieve: one search of the documents.
decompose: several searches combined, as in a comparison or a chain of facts.
clarify: it is too unclear to search for."""


def semantic_router(
    training: list[Example], validation: list[Example], model: str = "all-MiniLM-L6-v2"
) -> Peer:
    """Its utterances are these messages, and its voting is the best on the validation ones."""
    from semantic_router import IndexedRouter, Route
    from semantic_router.encoders import LocalEncoder

    class Encoder(LocalEncoder):
        def __call__(self, docs: list[str]) -> list[list[float]]:
            if len(docs) == 1:  # a message that is being timed
                return super().__call__(docs)
            key = ("semantic-router", model, sha256("\0".join(docs).encode()).hexdigest())
            if key not in cache:
                cache[key] = super().__call__(docs)
            return cache[key]

    encoder = Encoder(name=f"sentence-transformers/{model}")
    routes = [
        Route(name=route, utterances=[row.text for row in training if row.route == route])
        for route in ROUTES
    ]
    router = max(
        (
            IndexedRouter(encoder=encoder, routes=routes, top_k=top_k, aggregation=aggregation)
            for top_k, aggregation in product((5, 25), ("mean", "sum"))
        ),
        key=lambda r: r.evaluate([v.text for v in validation], [v.route for v in validation]),
    )
    return lambda message: router(message).name or "retrieve"


def litellm_keywords(training: list[Example]) -> Peer:
    """It has tiers, not routes, so each tier stands for its commonest route in training."""
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"  # or importing it fetches a price list
    from litellm.router_strategy.complexity_router.complexity_router import ComplexityRouter

    router = ComplexityRouter("auto", None)
    seen = defaultdict(Counter)
    for row in training:
        seen[router.classify(row.text)[0]][row.route] += 1
    routes = {tier: counts.most_common(1)[0][0] for tier, counts in seen.items()}
    return lambda message: routes.get(router.classify(message)[0], "retrieve")


def llm_router(llm: CountedLLM, training: list[Example]) -> Peer:
    """The routes' definitions, and two short training messages for each."""
    short = {r: [row for row in training if row.route == r and len(row.text) < 80] for r in ROUTES}
    prompt = [{"role": "system", "content": _LLM_ROUTER}]
    for position, route in product((0, -1), ROUTES):
        prompt.append({"role": "user", "content": short[route][position].text})
        prompt.append({"role": "assistant", "content": route})

    def choose(message: str) -> str:
        reply = llm([*prompt, {"role": "user", "content": message}]).lower()
        return next((route for route in ROUTES if route in reply), "retrieve")

    return choose


def minilm_files() -> list[str]:
    names = ("onnx/model_quantized.onnx", "tokenizer.json")
    return [hf_hub_download("Xenova/all-MiniLM-L6-v2", name) for name in names]


def minilm_embedder() -> Callable[[str], object]:
    """No router, but the least that one built on all-MiniLM-L6-v2 has to do."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from tokenizers import Tokenizer

    model, tokenizer_file = minilm_files()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, settings)
    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.no_padding()  # the file pads to 128, which would be unfair to it

    def embed(text: str) -> object:
        ids = np.array([tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return session.run(None, feed)[0].mean(axis=1)

    return embed
