"""What can go wrong with a model or with one item."""

from collections.abc import Iterator
from contextlib import contextmanager


class ClassifierError(Exception):
    """The root of this package's errors."""


class ModelError(ClassifierError):
    """A model cannot be found or loaded."""

    @classmethod
    def caused_by(cls, name: str, cause: Exception) -> "ModelError":
        lines = str(cause).strip().splitlines()
        reason = lines[0] if lines else type(cause).__name__
        return cls(f"model '{name}' cannot be loaded: {reason}")


class MediaError(ClassifierError):
    """One item's media cannot be decoded."""


@contextmanager
def loading(model: str) -> Iterator[None]:
    """Loaders raise anything from OSError to KeyError, which leaves this block as a ModelError."""
    try:
        yield
    except ModelError:
        raise
    except Exception as error:
        raise ModelError.caused_by(model, error) from error
