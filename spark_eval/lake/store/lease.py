"""A lock made of files, for any file system that lists what was just written.

Object stores cannot create a file only if it is absent. So each contender writes a claim of its own, and
then lists the claims: of two, at least one sees the other and steps back. Ages are read off the file
system's clock, on which all machines agree.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock
from uuid import uuid4

from spark_eval.errors import SparkEvalError
from spark_eval.lake.store.folder import Folder
from spark_eval.threads import callers_pool

LEASE_SECONDS = 60.0
_RENEWALS_PER_LEASE = 6


class Lease:
    def __init__(self, folder: Folder, name: str, what: str, host: str | None) -> None:
        """`host` names this machine if its lock is held too, which proves its other claimants dead."""
        self._folder, self._name, self._what, self._host = folder, name, what, host
        self._claim = f"{host or 'any'}.{uuid4().hex}"
        self._clock_offset: float | None = None
        self._renewed = 0.0
        self._renewing = Lock()
        self.is_lost = False

    def take(self) -> bool:
        if self._clock_offset is not None:
            claims = self._claims()
            if claims.keys() - self._dead(claims, time.time() + self._clock_offset) - {self._claim}:
                return False
        self._renew()
        claims = self._claims()
        if self._claim not in claims:
            return False
        self._clock_offset = claims[self._claim] - time.time()
        if dead := self._dead(claims, claims[self._claim]):
            for claim in dead:
                self._remove(claim)
            claims = self._claims()
        if claims.keys() == {self._claim}:
            return True
        self._remove(self._claim)
        return False

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Renews a lease that was taken, and gives it up at the end."""
        ended = Event()

        def keep() -> None:
            while not ended.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
                # The writer meets a lasting fault itself, when it confirms.
                with suppress(Exception):
                    self.confirm()

        keeper = callers_pool(self._folder.spark, 1)
        keeper.submit(keep)
        try:
            yield
        finally:
            ended.set()
            keeper.shutdown()
            # A claim that cannot be removed expires.
            with suppress(Exception):
                self._release()

    def confirm(self) -> None:
        """Raises unless the lease has been held without a gap. Whoever takes it over removes our claim."""
        with self._renewing:
            self.is_lost = self.is_lost or self._claim not in self._claims()
            last = self._renewed
            if not self.is_lost and time.time() - last >= LEASE_SECONDS / _RENEWALS_PER_LEASE:
                self._renew()
                # A late renewal may have crossed with a takeover.
                self.is_lost = time.time() - last > LEASE_SECONDS / 2 and len(self._claims()) > 1
        if self.is_lost:
            raise SparkEvalError(
                f"This run stalled for so long that another took over writing {self._what}, so it has "
                "stopped. Run it again."
            )

    def _release(self) -> None:
        self.is_lost = self.is_lost or self._claim not in self._claims()
        if self.is_lost or self._folder.has_hadoop:
            self._remove(self._claim)
        else:
            # Spark Connect leaves a cleared folder behind, so clear the one above.
            self._folder.clear(self._name)

    def _renew(self) -> None:
        began = time.time()
        self._folder.touch(f"{self._name}/{self._claim}")
        self._renewed = began

    def _remove(self, claim: str) -> None:
        self._folder.clear(f"{self._name}/{claim}")

    def _claims(self) -> dict[str, float]:
        return self._folder.touched(self._name)

    def _dead(self, claims: dict[str, float], now: float) -> set[str]:
        return {
            claim
            for claim, renewed in claims.items()
            if claim != self._claim and (now - renewed > LEASE_SECONDS or claim.split(".")[0] == self._host)
        }
