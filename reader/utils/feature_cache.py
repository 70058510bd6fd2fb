"""The feature cache that training and evaluation share."""

import logging

from embeddings.cache import FEATURES_FILE, DiskCache, ReadOnlyCacheError
from reader.utils.directories import get_cache_directory, get_cache_max_bytes

logger = logging.getLogger(__name__)


def open_feature_cache() -> DiskCache | None:
    """Return None if the cache is read-only, since features can always be computed again."""
    try:
        return DiskCache(get_cache_directory() / FEATURES_FILE, get_cache_max_bytes())
    except ReadOnlyCacheError as error:
        logger.warning("Features are not cached: %s", error)
        return None
