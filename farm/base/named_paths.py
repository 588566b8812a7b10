"""The paths that the user gave the command that is running, so that no output replaces one."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from types import MappingProxyType

named_paths: ContextVar[Mapping[str, Sequence[Path]]] = ContextVar(
    "named_paths", default=MappingProxyType({})
)
"""By the name of the parameter."""
