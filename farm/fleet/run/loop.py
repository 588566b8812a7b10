"""The driver's main loop, from when Ray is up and the models are loaded to the run's end."""

import gc
import signal
import threading
import time
from collections import Counter
from concurrent.futures import Future, wait
from contextlib import suppress
from itertools import groupby

from farm.base import error_log
from farm.base.errors import FeedauditError, InputError
from farm.base.progress import Display
from farm.base.signals import is_running, on_stop_signals
from farm.device.session.messages import SessionSpec
from farm.device.session.pacing import Pacer
from farm.fleet.actors.collector import RemoteClient, RemoteCollector
from farm.fleet.actors.phones import RemoteSession
from farm.fleet.actors.pool import Pool
from farm.fleet.cluster import kept_runs
from farm.fleet.cluster.start import own_ray_processes
from farm.fleet.run.monitor import Monitor
from farm.fleet.run.overview import HIDDEN, without_arms
from farm.fleet.run.parking import Rescue
from farm.store.collector import Collector
from farm.store.folder import RunFolder
from farm.store.manifest import Manifest, write_manifest
from farm.store.orders import read_orders
from farm.store.pathway import Progress
from farm.store.rebuild import finish_run

_TICK_S = 0.25
_CLOSING_S = 10
# Time for the last records to be delivered. Beyond that, a lab's host is out of reach.
_STOPPING_S = 90
_FLUSH_EVERY_S = 2
# A report of progress and a flush both cover every session, so a large run has them less often.
_PROGRESS_S_A_SESSION, _FLUSH_S_A_SESSION = 0.002, 0.03


class RunLoop:
    """A run while its labs are paced."""

    def __init__(
        self,
        folder: RunFolder,
        manifest: Manifest,
        specs: list[SessionSpec],
        pool: Pool,
        monitor: Monitor,
        display: Display,
    ) -> None:
        error_log.log_to(folder.path)
        self._stopped_by: int | None = None
        self.state_changed, self.lab_waits = monitor.state_changed, monitor.lab_waits
        self._folder, self._manifest, self._specs = folder, manifest, specs
        self._pool, self._monitor, self._display = pool, monitor, display
        self._stop = threading.Event()
        self._orders = read_orders(folder.path)
        self._problems: dict[str, str] = {}
        self._waves: dict[str, list[SessionSpec]] = {}
        self._ray = own_ray_processes()
        self._rescue = Rescue(self._stop, self._in_use, ray_is_gone=self._ray_is_gone)
        self._collector = RemoteCollector(folder, [p.assignment.session_id for p in specs])
        self._progress_call = self._collector.call(Collector.progress)
        self._waiting_call, self._waiting = pool.waiting(), 0
        self._flush_wanted, self._flushed_at, self._progress_due = False, 0.0, 0.0

    def run(self) -> bool:
        """Return whether the run is finished."""
        finished = False
        # A pass of the garbage collector over all that was imported takes a core from the scores.
        gc.freeze()
        try:
            finished = self._run()
        finally:
            gc.unfreeze()
            # Ctrl-C is a person's wish. A host that shuts down sends another signal.
            if self._manifest.cluster and (finished or self._stopped_by == signal.SIGINT):
                kept_runs.release(self._folder.path)
        return finished

    def _run(self) -> bool:
        phones = len({(p.assignment.lab, p.assignment.serial) for p in self._specs})
        kind = "virtual " if self._manifest.simulated else ""
        labs = {p.assignment.lab: None for p in self._specs}
        with on_stop_signals(self._interrupt):
            # No sooner, or the head would resume a run that Ctrl-C had ended before it began.
            if self._manifest.cluster:
                kept_runs.keep(self._folder.path)
            self._display.stage(
                f"Running {phones} {kind}phones, with the models on the {self._pool.device.upper()}"
            )
            self._show(self._progress())
            self._rescue.start()
            paced = [self._pace_in_background(lab) for lab in labs]
            ended = self._follow(paced)
        if not ended or self._ray_is_gone():
            return False
        for lab in paced:
            lab.result()
        return self._finish()

    def _follow(self, paced: list[Future[None]]) -> bool:
        """Return whether every lab's pacing came to its end."""
        give_up_at, reported = None, False
        while wait(paced, timeout=_TICK_S).not_done:
            # With Ray gone, a call to it could end this process.
            if not (gone := self._ray_is_gone()):
                self._poll()
            if self._stop.is_set() and give_up_at is None:
                give_up_at = time.monotonic() + _STOPPING_S
                self._display.notice("Parking each phone. Ctrl-C again quits.")
            if self._rescue.done.is_set() and not reported:
                reported = True
                self._report_rescue()
            if (gone and reported) or (give_up_at and time.monotonic() > give_up_at):
                return False
        if self._in_use() and (self._stop.is_set() or self._ray_is_gone()):
            # These sessions have ended by an error, and not by parking.
            self._stop.set()
            self._rescue.done.wait()
            self._report_rescue()
        return True

    def _report_rescue(self) -> None:
        for spec in self._in_use():
            name = spec.assignment.session_id
            if spec.real_time:
                self._monitor.set_parked(name, self._rescue.parked.get(name, False))
        self._monitor.write({}, self._waiting)
        if playing := ", ".join(self._monitor.unparked()):
            self._display.notice(f"Not known to be parked: {playing}.")

    def _in_use(self) -> list[SessionSpec]:
        return [spec for wave in list(self._waves.values()) for spec in wave]

    def _ray_is_gone(self) -> bool:
        return not all(map(is_running, self._ray))

    def reasons(self) -> list[str]:
        playing = ", ".join(self._monitor.unparked())
        unparked = [f"Press Home on {playing}: it could not be parked."] if playing else []
        if self._ray_is_gone():
            parked = "" if playing else ", and every phone is parked"
            return [f"Stopped: Ray's processes were ended from outside{parked}.", *unparked]
        if not self._problems:
            return ["Stopped." if playing else "Stopped, with every phone parked.", *unparked]
        campaign = self._manifest.campaign
        counts = Counter(without_arms(text, campaign) for text in self._problems.values())
        if any(HIDDEN in text for text in counts):
            unparked.append("`feedaudit status RUN --show-arms` gives every reason, and the arms.")
        return [
            f"Unfinished: {len(self._problems)} of {len(self._specs)} accounts stopped.",
            *(f"  {text} ({n} phones)" if n > 1 else f"  {text}" for text, n in counts.items()),
            *unparked,
        ]

    def stopped(self, session_id: str, error: BaseException) -> None:
        self._problems[session_id] = error_log.explain(error)
        self._monitor.stopped(session_id, self._problems[session_id])

    def block_done(self) -> None:
        self._flush_wanted = True

    def _pace_in_background(self, lab: str) -> Future[None]:
        paced: Future[None] = Future()

        def pace() -> None:
            try:
                specs = [spec for spec in self._specs if spec.assignment.lab == lab]
                for _, wave in groupby(specs, key=lambda spec: spec.assignment.wave):
                    if not self._pace_wave(lab, list(wave)):
                        break
                paced.set_result(None)
            except BaseException as error:
                paced.set_exception(error)

        # A daemon, because after a second Ctrl-C it waits on calls that will never be answered.
        threading.Thread(target=pace, daemon=True).start()
        return paced

    def _pace_wave(self, lab: str, wave: list[SessionSpec]) -> bool:
        """Return whether the lab may go on to its next wave."""
        progress, names = self._progress(), [spec.assignment.session_id for spec in wave]
        if all(
            progress[name].finished or (progress[name].withdrawn and name in self._orders.withdrawn)
            for name in names
        ):
            return True
        earlier = [
            progress[a.session_id].parked_at or 0
            for a in self._manifest.sessions
            if a.lab == lab and a.wave < wave[0].assignment.wave
        ]
        sessions = {
            name: RemoteSession(spec, self._pool, RemoteClient(self._collector, name))
            for name, spec in zip(names, wave, strict=True)
        }
        self._waves[lab] = wave
        complete = Pacer(
            lab,
            sessions,
            self._stop,
            self,
            wave[0].real_time,
            not_before=max(earlier, default=0),
            orders=lambda: self._orders,
        ).run()
        if self._ray_is_gone():
            return False
        self._waves[lab] = [s for s in wave if s.assignment.session_id in self._problems]
        wait([session.close() for session in sessions.values()], timeout=_CLOSING_S)
        for session in sessions.values():
            session.actor.kill()
        return complete

    def _interrupt(self, number: int, _frame: object) -> None:
        # `feedaudit stop` may be given twice, and means the same the second time.
        if self._stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        self._stopped_by = self._stopped_by or number
        self._monitor.ends("stopped")
        self._stop.set()

    def _progress(self) -> dict[str, Progress]:
        return self._collector.call(Collector.progress).result()

    def _poll(self) -> None:
        """Waits for nobody, so that a dead collector or pool holds up neither orders nor status."""
        with suppress(InputError):
            before, self._orders = self._orders, read_orders(self._folder.path)
            # So that an order becomes an event even while no phone takes a step.
            self._flush_wanted |= self._orders != before
        progress = {}
        if (waiting := self._waiting_call).done():
            self._waiting = self._waiting if waiting.exception() else waiting.result()
            self._waiting_call = self._pool.waiting()
        if (asked := self._progress_call).done() and time.monotonic() >= self._progress_due:
            self._progress_due = time.monotonic() + _PROGRESS_S_A_SESSION * len(self._specs)
            error_log.record_failure(asked)
            progress = {} if asked.exception() else asked.result()
            self._progress_call = self._collector.call(Collector.progress)
        self._show(progress)
        # A flush that fails is made good by the next.
        every_s = max(_FLUSH_EVERY_S, _FLUSH_S_A_SESSION * len(self._specs))
        if self._flush_wanted and time.monotonic() - self._flushed_at > every_s:
            self._flush_wanted, self._flushed_at = False, time.monotonic()
            self._collector.call(Collector.flush).add_done_callback(error_log.record_failure)

    def _show(self, progress: dict[str, Progress]) -> None:
        self._monitor.write(progress, self._waiting)
        if progress:
            steps = self._manifest.campaign.steps
            planned = sum(own.steps if own.finished else steps for own in progress.values())
            self._display.items("Steps", sum(own.steps for own in progress.values()), planned)

    def _finish(self) -> bool:
        try:
            self._collector.call(Collector.flush).result()
            progress = self._progress()
        except (FeedauditError, OSError) as error:
            self._display.notice(f"The last rows are not in the Parquet yet: {error}")
            return False
        self._show(progress)
        self._problems = {n: why for n, why in self._problems.items() if not progress[n].finished}
        manifest = self._manifest.updated(progress)
        # An account that was given up and then taken back is due again.
        if any(p.withdrawn and n not in self._orders.withdrawn for n, p in progress.items()):
            manifest = manifest.model_copy(update={"state": "unfinished"})
        if manifest.state == "finished":
            finish_run(self._folder, manifest)
        else:
            write_manifest(self._folder.path, manifest)
        return manifest.state == "finished"
