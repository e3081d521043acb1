"""The models that this process has loaded."""

import threading
from pathlib import Path

from lag_router._scoring.model import Model

_loaded: dict[Path, Model] = {}
_loading = threading.Lock()


def load_model(folder: Path) -> Model:
    """Load once a process. Routers hold only the path, which keeps them cheap and picklable."""
    if folder not in _loaded:
        with _loading:
            if folder not in _loaded:
                _loaded[folder] = Model(folder)
    return _loaded[folder]
