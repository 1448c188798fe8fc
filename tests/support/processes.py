"""Watching commands that run as processes of their own. Import the fixtures `start` and `temp` to use them."""

import contextlib
import sqlite3
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest


def wait_until(condition, process=None):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.communicate()
        time.sleep(0.02)


def statuses(rows):
    return Counter(row["status"] for row in rows)


def journalled(project):
    with contextlib.closing(sqlite3.connect(project.path / "run" / "journal.sqlite")) as journal:
        return journal.execute("SELECT count(model) FROM steps").fetchone()[0]


def noted_in_flight(project):
    """With those that earlier runs abandoned. Workers tell it a moment after they send a call."""
    with contextlib.closing(sqlite3.connect(project.path / "run" / "journal.sqlite")) as journal:
        return int(journal.execute("SELECT value FROM notes WHERE name = 'calls abandoned'").fetchone()[0])


def alive(processes):
    def runs(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(runs, processes))


def kill(processes):
    for process in alive(processes):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def command_of(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return " ".join(process.cmdline()) if process.is_running() else ""
    return ""


class Running:
    """A command under way, and the processes that it has been seen to start."""

    def __init__(self, process):
        self.process, self.family = process, set()

    def until(self, condition):
        wait_until(condition, self.process)
        self._look()

    def _look(self):
        if self.process.poll() is None:
            self.family |= set(psutil.Process(self.process.pid).children(recursive=True))

    def actors(self, kind):
        self._look()
        return [process for process in self.family if f"ray::{kind}" in command_of(process)]


@pytest.fixture
def temp():
    """A TMPDIR that is short enough for Ray's sockets, as pytest's is not."""
    with tempfile.TemporaryDirectory(prefix="t", dir="/tmp", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@pytest.fixture
def start(project, temp):
    started = []

    def start(*arguments, **env):
        started.append(Running(project.start(*arguments, env={"TMPDIR": str(temp), **env})))
        return started[-1]

    yield start
    for running in started:
        running.process.kill()
        kill(running.family)
