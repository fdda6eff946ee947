"""What was released stays offered, and what a release stored opens whole."""

from pathlib import Path

# Each has a folder here, which `make record-release` wrote and which never changes.
RELEASES = [
    "0.1.0",
    "0.2.0",
]

HERE = Path(__file__).parent
KEY = "4f1c9a7be2d84305b6a0c3e9d7f25b18a6c4e0d9b3f7a251"  # owns the stored jobs
SHOP_KEY = "9d2e6b0c71a84f35c8e1d7a4b9026f53e7c1a8d40b6f9235"  # in the namespace `shop`
