"""Embeddings and LLM replies are slow to make, so they are kept, outside the repository."""

import os
from pathlib import Path

from diskcache import Cache

cache = Cache(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "lag-router-bench")
