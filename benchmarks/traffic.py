"""What the tuning benchmarks share."""

import argparse
import warnings
from collections.abc import Sequence

from benchmarks.figures import options
from lag_router import Config, Router
from lag_router._scoring.model import Reading

SETS = ("mintaka", "benchmark_qed", "lihua_world")


def set_up(description: str | None) -> tuple[argparse.Namespace, Router]:
    parser = options(description)
    parser.add_argument("--preset", default="default")
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    return given, _encoding_once(Router(Config.preset(given.preset)))


def _encoding_once(router: Router) -> Router:
    """Have its model remember each text, since every seed reads the same ones again."""
    model = router.scorer._model()
    read, known = model.read, {}

    def recall(texts: Sequence[str]) -> list[Reading]:
        new = [text for text in texts if text not in known]
        known.update(zip(new, read(new), strict=True))
        return [known[text] for text in texts]

    model.read = recall
    return router
