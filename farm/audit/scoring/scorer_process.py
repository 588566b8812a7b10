"""A user's own scorer, in a process of its own.

There it can hang, crash, print or import what it likes, and a policy's modules stay apart from it.
Its working folder holds the copied code and data, and nothing else.
"""

import faulthandler
import inspect
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from classifiers import Content, Scorer, ScorerError
from classifiers.scorer import checked, try_scorer
from farm.base.errors import InputError, shorten
from farm.base.inputs.form import FormError
from farm.config import own_code
from farm.config.scorer import ScorerChoice, strings_in, texts_in

_LOADING_S = 600
_ROOT = str(Path(__file__).resolve().parents[3])
_PROGRAM = f"import sys; sys.path.insert(0, sys.argv[1]); from {__name__} import serve; serve()"
_LAST_WORDS = ".traceback"
_FRAME = re.compile(r'File "(.*)", line (\d+)')
_WITH_THE_CODE = (
    "A scorer's data must lie beside its code. Name the file there in one string, such as "
    '"data/model.pkl", or list it under `files` in a campaign.'
)


class ScorerProcess(Scorer):
    """Stands for a user's scorer. Whatever goes wrong is an InputError that names the class.

    A batch that fails is tried once more in a new process. After that, every batch fails.
    """

    def __init__(
        self,
        choice: ScorerChoice,
        topic: str | None,
        data: Mapping[str, bytes],
        threads: int | None,
    ) -> None:
        self._choice, self._topic, self._threads = choice, topic, threads
        self._files: dict[str, str | bytes] = {**choice.sources, **data}
        self._process: subprocess.Popen[bytes] | None = None
        self._fault: InputError | None = None

    def start(self) -> None:
        """Load the class, and try it on made-up posts."""
        self._folder = own_code.written(self._files.items())
        self._pipe, theirs = Pipe()
        threads = {"OMP_NUM_THREADS": str(self._threads)} if self._threads else {}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM, _ROOT, str(theirs.fileno())],
                env=os.environ | threads | {"TMPDIR": self._folder.name},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                # What it prints must not spoil the output of --json.
                stdout=2,
                # Ctrl-C is for this process, which then ends that one.
                start_new_session=True,
            )
        self._ask((self._folder.name, self._choice, self._topic))

    def score(self, posts: Sequence[Content]) -> list[float]:
        tries, first = 2, ""
        while not self._fault:
            try:
                if self._process is None:
                    tries = 1
                    self.start()
                return self._ask(list(posts))
            except InputError as error:
                # The new process may fail as early as its trial, which is not where it began.
                first = first or str(error)
                if (tries := tries - 1) == 0 or isinstance(error, _HangError):
                    self._fault = InputError(first)
        raise self._fault

    def close(self) -> None:
        """It may be called while another thread waits for scores."""
        self._fault = self._fault or InputError(f"scorer {self._choice.name} was stopped.")
        if process := self._process:
            process.kill()
            process.wait()
            self._folder.cleanup()

    def _ask(self, request: object) -> list[float]:
        assert self._process
        try:
            self._pipe.send(request)
            answer: list[float] | str = self._pipe.recv()
        except (EOFError, OSError):
            error = self._why_it_ended(self._process.wait())
        else:
            if not isinstance(answer, str):
                return answer
            error = InputError(answer)
        self._process.kill()
        self._process.wait()
        self._process = None
        self._pipe.close()
        self._folder.cleanup()
        raise error

    def _why_it_ended(self, status: int) -> InputError:
        last_words = ""
        with suppress(OSError):
            last_words = Path(self._folder.name, _LAST_WORDS).read_text(errors="replace")
        what = f"scorer {self._choice.name}{own_code.own_line(_FRAME.findall(last_words))}"
        if limit := re.match(r"Timeout \((\d+):(\d+):([\d.]+)\)", last_words):
            limit_s = 3600 * int(limit[1]) + 60 * int(limit[2]) + float(limit[3])
            return _HangError(
                f"{what}: it gave no answer in {limit_s:g} s. If it is only slow, raise the "
                "scorer's `timeout_s`."
            )
        how = f"with status {status}" if status >= 0 else f"by signal {-status}"
        return InputError(f"{what}: its process ended {how}. It crashed, or ran out of memory.")


class _HangError(InputError):
    """A second try would keep the phones waiting as long again."""


class _Timed(Scorer):
    """Ends this process if a call takes too long, even in a loop that holds the interpreter."""

    def __init__(self, choice: ScorerChoice, topic: str | None) -> None:
        self._last_words, self._limit_s = Path(_LAST_WORDS).open("w"), choice.timeout_s  # noqa: SIM115
        faulthandler.enable(self._last_words)
        self._scorer: Scorer = self._within(_LOADING_S, _make, choice, topic)

    def score(self, posts: Sequence[Content]) -> list[float]:
        count = len(posts)
        return list(self._within(self._limit_s, lambda: checked(self._scorer.score(posts), count)))

    def _within(self, limit_s: float, call: Any, *arguments: object) -> Any:
        faulthandler.dump_traceback_later(limit_s, exit=True, file=self._last_words)
        try:
            return call(*arguments)
        finally:
            faulthandler.cancel_dump_traceback_later()


def _make(choice: ScorerChoice, topic: str | None) -> Scorer:
    path, loading = str(choice.name), True
    if choice.installed not in (None, own_code.installed_digest(path.partition(":")[0])):
        raise ScorerError(
            "its package is missing on this host, or differs from the one that the run began with"
        )
    named = [
        *texts_in(choice.settings),
        *(s for t in choice.sources.values() for s in strings_in(t)),
    ]
    outside = [Path(text).expanduser() for text in named if re.match(r"~?/\w", text)]

    def refuse_other_files(event: str, arguments: tuple[Any, ...]) -> None:
        """A model from elsewhere would be in neither the digest nor the cache key."""
        if loading and event == "open" and isinstance(arguments[0], str | Path):
            file, reads = Path(arguments[0]), not arguments[2] & (os.O_WRONLY | os.O_RDWR)
            ours = any(file.is_relative_to(folder) for folder in sys.path if folder)
            if reads and not ours and any(map(file.is_relative_to, outside)) and file.is_file():
                raise ScorerError(f"it reads {file}, which no digest covers. {_WITH_THE_CODE[:-1]}")

    sys.addaudithook(refuse_other_files)
    kind = own_code.import_class(path, Scorer)  # type: ignore[type-abstract]
    given = {"topic": topic} if "topic" in inspect.signature(kind).parameters else {}
    try:
        settings = own_code.typed_settings(kind, path, choice.settings, reserved=())
    except FormError as error:
        raise ScorerError(str(error).rstrip(".")) from error
    scorer = kind(**given | settings)
    loading = False
    return scorer


def serve() -> None:
    """The scorer's own process: answers each batch, or says once what went wrong."""
    pipe = Connection(int(sys.argv[2]))
    with suppress(EOFError, OSError):
        folder, choice, topic = pipe.recv()
        os.chdir(folder)
        sys.path.insert(0, folder)
        sys.argv[:] = [choice.name]
        try:
            _answer(pipe, choice, topic)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _answer(pipe: Connection, choice: ScorerChoice, topic: str | None) -> None:
    what, scorer, posts = f"scorer {choice.name}", None, list[Content]()
    while True:
        answer: list[float] | str = []
        try:
            if scorer is None:
                try_scorer(scorer := _Timed(choice, topic), repeatable=False)
            else:
                answer = scorer.score(posts)
        except ScorerError as error:
            answer = f"{what}: {error}."
        except BaseException as error:
            said = str(error) if isinstance(error, InputError) else own_code.failure(what, error)
            lacks_file = any(isinstance(e, FileNotFoundError) for e in (error, error.__cause__))
            answer = shorten(said, 500) + f" {_WITH_THE_CODE}" * lacks_file
        if isinstance(answer, str) and scorer and not posts:
            answer += " That was in its trial on made-up posts, some with an empty or odd caption."
        pipe.send(answer)
        posts = pipe.recv()
