"""The Python API: one function for each command. docs/commands.md shows how to use them."""

from harness.commands.advise.job import advise
from harness.commands.audit.job import audit
from harness.commands.bench.job import bench
from harness.commands.calibrate.job import calibrate
from harness.commands.capture.job import capture
from harness.commands.check.job import check
from harness.commands.compare.job import compare
from harness.commands.forecast.job import forecast
from harness.commands.init import init
from harness.commands.prices.job import prices, update_prices
from harness.commands.run.job import run
from harness.commands.run.reopen import report
from harness.commands.sweep.job import sweep
from harness.core.errors import HarnessError
from harness.fit.load import Bot
from harness.live.gate import Live
from harness.support.progress import Event, Interrupted

__all__ = [
    "Bot",
    "Event",
    "HarnessError",
    "Interrupted",
    "Live",
    "advise",
    "audit",
    "bench",
    "calibrate",
    "capture",
    "check",
    "compare",
    "forecast",
    "init",
    "prices",
    "report",
    "run",
    "sweep",
    "update_prices",
]
