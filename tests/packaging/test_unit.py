"""The systemd unit, as systemd reads it."""

import re

from tests.packaging.shell import run

UNIT = "lib/systemd/system/smaltid.service"


def test_systemd_accepts_it(prefix):
    """It may also remark on the machine's own units."""
    assert "smaltid" not in run("systemd-analyze", "verify", "--man=no", prefix / UNIT)


def test_it_stays_hardened(prefix):
    report = run("systemd-analyze", "security", "--offline=true", prefix / UNIT)
    assert float(re.search(r"exposure level for smaltid.service: ([\d.]+)", report)[1]) <= 2
