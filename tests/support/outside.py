"""Some tests need what pip can't bring, or what is too big for every checkout."""

import os

import pytest


def needs(present, remedy):
    """Skip the calling module. CI sets NO_SKIPS, since a skip would go unseen there."""
    if present:
        return
    if os.environ.get("NO_SKIPS"):
        pytest.fail(f"NO_SKIPS is set. {remedy}", pytrace=False)
    pytest.skip(remedy, allow_module_level=True)
