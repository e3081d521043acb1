"""What we log. It never holds a user's text."""

import logging

logger = logging.getLogger("lag_router")


def log_fallback(what: str, error: BaseException, instead: str) -> None:
    # An exception's own message often quotes its input, so only DEBUG shows it.
    logger.warning("%s failed with %s; %s.", what, type(error).__name__, instead)
    logger.debug("%s failed.", what, exc_info=error)
