"""Compares a page with its baseline. The first run stores the baseline.

python visual_test.py URL BASELINE.png [SELECTOR of what always changes]
"""

import base64
import json
import os
import sys
import urllib.request
from pathlib import Path

from playwright.sync_api import sync_playwright

SMALTI = os.environ.get("SMALTI_URL", "http://localhost:8770")
url, baseline, changing = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM")).new_page()
    page.goto(url)
    screenshot = page.screenshot()
    boxes = [each.bounding_box() for selector in changing for each in page.locator(selector).all()]

if not baseline.exists():
    baseline.write_bytes(screenshot)

body = {
    "image": base64.b64encode(baseline.read_bytes()).decode(),
    "other": base64.b64encode(screenshot).decode(),
    "ignore": [[box["x"], box["y"], box["width"], box["height"]] for box in boxes if box],
}
headers = {"Content-Type": "application/json"}
request = urllib.request.Request(
    f"{SMALTI}/v1/ops/diff?format=png", json.dumps(body).encode(), headers
)
with urllib.request.urlopen(request) as reply:
    result = json.loads(reply.headers["Smalti-Result"])
    if not result["passed"]:
        overlay = baseline.with_suffix(".changes.png")
        overlay.write_bytes(reply.read())
        sys.exit(f"{result['changed']} pixels have changed; see {overlay}")
