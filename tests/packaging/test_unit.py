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


def test_it_may_open_devices_that_belong_to_the_group_video(prefix):
    service = (prefix / UNIT).read_text().partition("[Service]")[2]
    assert "video" in " ".join(re.findall(r"(?m)^SupplementaryGroups=(.*)", service)).split()
    assert not re.search(r"(?m)^(PrivateDevices|PrivateUsers|DeviceAllow|DevicePolicy)=", service)
