"""The models that this process has loaded."""

import threading
from pathlib import Path

from lag_router._forks import around_forks
from lag_router._manifest import FittedManifest, Manifest
from lag_router._scoring.message_model import MessageModel
from lag_router._scoring.model import Model

_loaded: dict[Path, Model] = {}
_loading = threading.RLock()  # a fitted folder loads its encoder too
# Not `no_fork`, since a load may wait for other threads that run the model.
around_forks(_loading.acquire, _loading.release)


def load_model(folder: Path) -> Model:
    """Load once a process. Routers hold only the path, which keeps them cheap and picklable."""
    if (model := _loaded.get(folder)) is None:
        with _loading:
            if (model := _loaded.get(folder)) is None:
                model = _loaded[folder] = _open(folder)
    return model


def forget(folder: Path) -> None:
    """The folder was written again, so its next use reads it again."""
    with _loading:
        for known in [known for known in _loaded if known.resolve() == folder.resolve()]:
            del _loaded[known]


def _open(folder: Path) -> Model:
    # Imported late, since NumPy is slow to import.
    from lag_router._scoring.conversation_model import ConversationModel
    from lag_router._scoring.fitted import open_fitted

    if fitted := FittedManifest.find(folder):
        return open_fitted(folder, fitted, load_model(fitted.encoder_folder))
    manifest = Manifest.read(folder)
    return (MessageModel if manifest.version == 1 else ConversationModel)(folder, manifest)
