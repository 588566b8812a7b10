"""What can go wrong with a model or with one item."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

# Only torch's own allocator raises an error of its own kind. CUDA's libraries do not.
_NO_MEMORY = re.compile(r"out of memory|_ALLOC_FAILED|can't allocate memory|too little free memory")


class ClassifierError(Exception):
    """The root of this package's errors."""


class ModelError(ClassifierError):
    """A model cannot be found or loaded."""


class JudgeError(ClassifierError):
    """No request to a judge's server can succeed, as with a wrong model, path or key."""


class ScorerError(ClassifierError):
    """A scorer does not give each post a score of its own from 0 to 1."""


class MediaError(ClassifierError):
    """One item's media cannot be decoded."""


def out_of_memory(error: BaseException | None) -> bool:
    """Whether the error says more about what else is running than about the item."""
    named = type(error).__name__.endswith("MemoryError")
    return named or bool(_NO_MEMORY.search(str(error)))


@contextmanager
def loading(model: str, advice: str = "") -> Iterator[None]:
    """Loaders raise anything from OSError to KeyError, which leaves this block as a ModelError."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
        raise ModelError(f"model '{model}' cannot be loaded: {reason}{advice}") from error
