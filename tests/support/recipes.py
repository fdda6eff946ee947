"""The commands of docs/recipes.md."""

import re
import shlex
import subprocess
from pathlib import Path

from tests.support.daemon import ROOT, Daemon


def command(output: str) -> list[str]:
    """The words of the one that writes this file."""
    blocks = re.findall(r"(?m)^    curl .*\n(?:     .*\n)*", (ROOT / "docs/recipes.md").read_text())
    (block,) = (block for block in blocks if f"-o {output} " in block)
    return shlex.split(block.replace("\\\n", ""))


def cook(daemon: Daemon, output: str, folder: Path, kind: str = "png") -> bytes:
    changes = {output: str(folder / output), "format=png": f"format={kind}"}
    words = [
        changes.get(word, word).replace("localhost:8770", daemon.url) for word in command(output)
    ]
    subprocess.run([*words, "--silent", "--fail"], cwd=ROOT, check=True)
    return (folder / output).read_bytes()
