"""A user's own policy or scorer, named as `module:Class`.

Modules that lie beside the campaign are copied into it, so that the manifest fixes them and a
worker needs no file. A module with an installed one's name is never copied, so none is hidden.
"""

import ast
import hashlib
import importlib
import importlib.util
import inspect
import io
import re
import sys
import threading
import tokenize
import traceback
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from farm.base.errors import InputError, shorten, suggest
from farm.base.host import OUR_PACKAGES
from farm.base.inputs import limits
from farm.base.inputs.form import FormError

T = TypeVar("T")

_IMPORT_PATH = re.compile(r"((?!\d)\w+(?:\.(?!\d)\w+)*):((?!\d)\w+)")

_FOLDER = "feedaudit-code-"
_INSIDE = re.compile(rf"(?:^/[^'\"]*?|/[^\s'\"]*){_FOLDER}\w+.")
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
_LOCK = threading.Lock()


def import_path(name: str) -> str | None:
    """`module:Class`, also from `./folder/module.py:Class`. None for anything else."""
    name = re.sub(r"\.py:", ":", name).removeprefix("./").replace("/", ".")
    return name if _IMPORT_PATH.fullmatch(name) else None


def installed_digest(module: str) -> str | None:
    """SHA-256 of the code of the installed package that holds a module, without running it."""
    top = module.partition(".")[0]
    spec = None if top == "__main__" else importlib.util.find_spec(top)
    if spec is None or _is_copy(spec):
        return None
    # Ours are covered by the version of feedaudit, and a run may be resumed after an upgrade.
    places = [] if top in OUR_PACKAGES else spec.submodule_search_locations or [spec.origin or ""]
    digest = hashlib.sha256()
    for place in map(Path, places):
        for file in [place] if place.is_file() else sorted(place.rglob("*.py")):
            digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def sources_beside(folder: Path, module: str) -> dict[str, str]:
    """The files in `folder` that importing `module` would load, by their relative paths."""
    top = module.partition(".")[0]
    if _file(folder, module) and _installed(folder, top):
        raise InputError(f"'{top}' is also the name of an installed module. Rename yours.")
    sources: dict[str, str] = {}
    wanted = [module]
    while wanted:
        name = wanted.pop()
        if not name or _installed(folder, name.partition(".")[0]):
            continue
        wanted.append(name.rpartition(".")[0])
        if (file := _file(folder, name)) is None or file in sources:
            continue
        if (folder / file).stat().st_size > limits.SMALL_TEXT_BYTES:
            most = limits.in_words(limits.SMALL_TEXT_BYTES)
            raise InputError(f"{file} is over the limit of {most}. Install it as a package.")
        try:
            with tokenize.open(folder / file) as stream:
                sources[file] = stream.read()
            wanted += _imports(ast.parse(sources[file], file), file.split("/")[:-1])
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(f"{file} is not valid Python: {error}.") from error
    return dict(sorted(sources.items()))


def _file(folder: Path, module: str) -> str | None:
    stem = module.replace(".", "/")
    return next((f for f in (f"{stem}/__init__.py", f"{stem}.py") if (folder / f).is_file()), None)


def _installed(folder: Path, top: str) -> bool:
    if top == "__main__":
        return True
    spec = importlib.util.find_spec(top)
    if spec is None or _is_copy(spec):
        return False
    places = [*(spec.submodule_search_locations or [spec.origin or ""])]
    ours = top in OUR_PACKAGES
    return ours or not any(Path(place).resolve().parent == folder.resolve() for place in places)


def _imports(tree: ast.AST, package: list[str]) -> list[str]:
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) - node.level + 1] if node.level else []
            parts = [*above, node.module] if node.module else above
            names += [".".join([*parts, alias.name]) for alias in node.names]
    return names


def written(files: Iterable[tuple[str, str | bytes]]) -> TemporaryDirectory[str]:
    """Copied modules, and the files that they read, in a folder of their own."""
    folder = TemporaryDirectory(prefix=_FOLDER, ignore_cleanup_errors=True)
    for name, content in files:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"'{shorten(name)}' is not a file beside the campaign.")
        if isinstance(content, str):
            encoding, _ = tokenize.detect_encoding(io.BytesIO(content.encode()).readline)
            content = content.encode(encoding)
        (file := Path(folder.name, name)).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    return folder


# A policy's folder lasts as long as this process.
_written = cache(written)


def _use(sources: Mapping[str, str]) -> None:
    """Put these modules on the import path, in place of any other campaign's."""
    folder = _written(tuple(sources.items())).name
    if folder not in sys.path:
        for name, module in list(sys.modules.items()):
            if _is_copy(vars(module or object).get("__spec__")):
                del sys.modules[name]
        sys.path[:] = [folder, *(entry for entry in sys.path if _FOLDER not in str(entry))]


def _is_copy(spec: object) -> bool:
    # A package's path is worked out afresh when it is read, but its repr is not.
    return _FOLDER in repr(spec)


def load_class(path: str, sources: Mapping[str, str], base: type[T]) -> type[T]:
    """Import a subclass of `base`, with its `sources` in place. This runs the user's code."""
    with _LOCK:
        _use(sources)
        return import_class(path, base)


def import_class(path: str, base: type[T]) -> type[T]:
    module_name, _, name = path.partition(":")
    what = f"{base.__name__.lower()} {path}"
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{what}: there is no module '{error.name}' beside the campaign or installed."
        ) from error
    except (Exception, SystemExit) as error:
        raise InputError(failure(what, error)) from error
    classes = {
        other: value
        for other, value in (vars(module) | {name: getattr(module, name, None)}).items()
        if isinstance(value, type) and issubclass(value, base) and value != base
    }
    if name not in classes:
        hint = f" {suggest(name, classes)}" if classes else ""
        public = f"{base.__module__.partition('.')[0]}.{base.__name__}"
        raise InputError(f"{what}: '{name}' is no subclass of {public}.{hint}")
    return classes[name]


def failure(what: str, error: BaseException) -> str:
    """What went wrong in a user's code, and on which of its lines."""
    frames = traceback.extract_tb(error.__traceback__)
    place = own_line((frame.filename, frame.lineno) for frame in reversed(frames))
    said = _INSIDE.sub("", str(error)).rstrip(".")
    return f"{what}{place}: {type(error).__name__}{said and ': '}{said}."


def own_line(frames: Iterable[tuple[str, object]]) -> str:
    """The first of these files and lines that is the user's, in brackets. Empty if none is."""
    own = (f" ({_INSIDE.sub('', file)}, line {line})" for file, line in frames if _FOLDER in file)
    return next(own, "")


def typed_settings(
    constructor: type, name: str, settings: Mapping[str, Any], reserved: Collection[str]
) -> dict[str, Any]:
    """The settings as the constructor takes them. Raises FormError."""
    if not settings:
        return {}
    try:
        parameters = inspect.signature(constructor, eval_str=True).parameters
    except Exception as error:
        message = f"the annotations of {name} cannot be read: {error}."
        raise FormError(message, "settings") from error
    known = [n for n, p in parameters.items() if p.kind in _NAMED and n not in reserved]
    for key in settings:
        if key not in known:
            hint = suggest(key, known) if known else f"{name} has none."
            raise FormError(f"unknown setting '{shorten(key)}'. {hint}", "settings", key)
    return {key: _typed(parameters[key], value) for key, value in settings.items()}


def _typed(parameter: inspect.Parameter, value: Any) -> Any:
    key, kind, default = parameter.name, parameter.annotation, parameter.default
    if kind is inspect.Parameter.empty:
        kind = type(default) if isinstance(default, int | float) else Any
        kind = int | float if kind is int else kind
        # One word in place of a list would be taken letter by letter.
        kind = list[Any] if isinstance(default, list | tuple) else kind
    try:
        return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False)).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Input ").partition(", unable")[0]
        raise FormError(f"{key} {problem}.", "settings", key) from error
    except Exception as error:
        raise FormError(
            f"{key} has a type that a campaign cannot give. Use numbers, text, or lists of them.",
            "settings",
            key,
        ) from error
