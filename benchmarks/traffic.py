"""What the tuning benchmarks share."""

from collections.abc import Sequence

from lag_router import Router
from lag_router._scoring.model import Reading

SETS = ("mintaka", "benchmark_qed", "lihua_world")


def encoding_once(router: Router) -> Router:
    """Have its model remember each text, since every seed reads the same ones again."""
    model = router.scorer._model()
    read, known = model.read, {}

    def recall(texts: Sequence[str]) -> list[Reading]:
        new = [text for text in texts if text not in known]
        known.update(zip(new, read(new), strict=True))
        return [known[text] for text in texts]

    model.read = recall
    return router
