import io
import sys

from postos.cli import present


def test_a_long_step_shows_its_rate_and_the_time_left(monkeypatch):
    terminal, now_s = io.StringIO(), 0
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(present, "monotonic", lambda: now_s)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setenv("TERM", "xterm")
    with present.progress_bars() as progress:
        progress("Finished", 1, 1)
        progress("Resumed", 1_000_000_000, 3_700_000_000)
        progress("Endless", 0, 0)
        now_s = 10
        progress("Resumed", 1_200_000_000, 3_700_000_000)
        progress("Endless", 45_000, 0)
    last_frame = "Resumed" + terminal.getvalue().rpartition("Resumed")[2]
    assert "1.2G of 3.7G, 20M/s, 0:02:05 left" in last_frame and "45k, 4.5k/s" in last_frame
    assert "Finished" not in terminal.getvalue().rpartition("Resumed")[0].rpartition("\r")[2]
