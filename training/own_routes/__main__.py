"""Learn the judgement of own routes, and write the file that ships."""

import random
from collections.abc import Sequence
from dataclasses import asdict, fields, replace

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from lag_router._own_routes.judgement import FILE, VERSION, Judgement
from training import minilm
from training.own_routes import claims, material, validation, wording
from training.own_routes.claims import Case
from training.own_routes.material import Application, Message

FOLDS = 5
_FOR_KINDS, _FOR_BACKGROUND = 2500, 32  # general messages
_STRAYS, _VAGUE = 8, 4  # messages from elsewhere that each application's routes must leave alone


def main() -> None:
    rng, general = random.Random(0), material.general_rows()
    applications = material.read_applications(material.HERE / "applications.jsonl")
    kinds = material.read_messages("kinds.jsonl")
    background = [each.text for each in rng.sample(kinds, _FOR_BACKGROUND)]
    background += [row["text"] for row in general[-_FOR_BACKGROUND:]]
    kinds += material.general_kinds(general[:_FOR_KINDS])
    strays = [Message(row["text"], "stray") for row in general[_FOR_KINDS:-_FOR_BACKGROUND]]

    words, vectors = wording.word_vectors()
    blank = Judgement(**dict.fromkeys(field.name for field in fields(Judgement)))
    blank = replace(blank, words=words, word_vectors=vectors, background=np.array(background))

    vague = material.read_messages("vague.jsonl")

    # An application is read by a judgement that has not seen it, as a user's will be.
    folds: list[list[tuple[Judgement, Application]]] = []
    for fold in range(FOLDS):
        seen = [each for at, each in enumerate(applications) if at % FOLDS != fold]
        reader = with_wording(blank, seen, kinds)
        folds.append([])
        for each in applications[fold::FOLDS]:
            added = rng.sample(strays, _STRAYS) + rng.sample(vague, _VAGUE)
            if each.is_english:
                folds[-1].append((reader, each._replace(messages=each.messages + added)))

    judgement = with_wording(blank, applications, kinds)
    weights, thresholds = [], []
    for embedders in ([blank.lexicon.embed], [blank.lexicon.embed, minilm.embed]):
        whole = [[Case.read(a, reader, embedders) for reader, a in fold] for fold in folds]
        thin = [[Case.read(a.thinned(rng), reader, embedders) for reader, a in f] for f in folds]
        if embedders[1:]:  # so that it also suits an embedder that is much weaker than MiniLM
            weaker = [blank.lexicon.embed, by_spelling]
            for cases, fold in zip(thin, folds, strict=True):
                cases += [Case.read(each, reader, weaker) for reader, each in fold[::4]]
        cases = [case for fold in (*whole, *thin) for case in fold]
        print("With MiniLM" if embedders[1:] else "With no embedder")
        weights.append(claims.claim_weights(cases))
        thresholds.append(validation.thresholds(whole, thin))
    judgement = replace(
        judgement,
        route_weights=claims.route_weights(cases),
        claim_weights=weights[0],
        claim_weights_with_embedder=weights[1],
        thresholds=np.array(thresholds),
    )
    np.savez_compressed(FILE, version=VERSION, **asdict(judgement))


def by_spelling(texts: Sequence[str]) -> np.ndarray:
    hashing = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), n_features=1024)
    return hashing.transform(texts).toarray()


def with_wording(
    judgement: Judgement, applications: Sequence[Application], kinds: Sequence[Message]
) -> Judgement:
    messages = [*kinds, *(message for each in applications for message in each.labelled())]
    descriptions = material.read_messages("descriptions.jsonl")
    descriptions += [Message(r.description, k) for a in applications for r, k in a.routes.items()]
    return replace(judgement, **wording.cue_weights(judgement.lexicon, messages, descriptions))


if __name__ == "__main__":
    main()
