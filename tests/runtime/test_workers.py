import io
import os
import sys

from postos.domain.reports import no_progress
from postos.runtime.threads import finished_within
from postos.runtime.workers import in_workers


def can_touch_stdin(job, progress):
    """Windows lets one thread at a time at a pipe, and numpy looks at stdin as it loads.

    Python's buffer has the same rule, and so shows the same deadlock on any system.
    """
    os.set_blocking(0, False)
    return bool(finished_within(10, {"look": sys.stdin.buffer.peek}))


def test_no_read_of_stdin_is_pending_during_a_job():
    assert list(in_workers(can_touch_stdin, [None], 1, no_progress)) == [True]


def writes_whole_messages(job, progress):
    return isinstance(sys.stdout.buffer, io.BufferedWriter)


def test_a_heartbeat_cannot_cut_into_a_result_where_output_is_unbuffered(monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    assert list(in_workers(writes_whole_messages, [None], 1, no_progress)) == [True]
