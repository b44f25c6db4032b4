import base64
import io
import os
import re
import shutil
import subprocess

import pytest
from helpers import TINY
from PIL import Image

import partwise

AWKWARD = "<i>mine & yours"


@pytest.fixture(scope="module")
def page(model, unseen, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    runs = [shutil.copytree(model.run.folder, folder / name) for name in ("plain", AWKWARD)]
    return partwise.write_report(runs, folder / "page.html", data=unseen[:30])


def test_the_page_holds_every_exhibit_and_needs_no_network(page):
    text = page.read_text(encoding="utf-8")
    for heading in ("Discovered objects", "true rollouts", "Action binding", "A plan", "Learning curves"):
        assert text.count(f"{heading}</h3>") == 2
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', text))
    images = [Image.open(io.BytesIO(base64.b64decode(it))) for it in re.findall(r'base64,([^"]*)', text)]
    assert sum(image.format == "GIF" and image.n_frames > 1 for image in images) == 2


def test_runs_are_compared_and_their_names_stay_text(page):
    text = page.read_text(encoding="utf-8")
    assert '<th scope="col">plain</th><th scope="col">&lt;i&gt;mine &amp; yours</th>' in text and "<i>" not in text


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_chromium_draws_every_image_within_the_window(page, tmp_path):
    check = """<script>onload = () => document.title = [[...document.images].filter(it => it.naturalWidth).length,
        document.documentElement.scrollWidth <= innerWidth]</script>"""
    text = page.read_text(encoding="utf-8")
    (probe := tmp_path / "probe.html").write_text(text + check, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --window-size=600,800 --dump-dom"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", probe.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert f"<title>{text.count('<img ')},true</title>" in shown


def test_a_run_can_be_reported_while_it_trains(few, tmp_path):
    pages = []

    def report(record):
        if record["step"] == 2:
            pages.append(partwise.write_report(tmp_path).read_text(encoding="utf-8"))

    partwise.train("howm", few, out=tmp_path, callback=report, **TINY)
    assert all("not finished" in page and "Learning curves" in page for page in pages)
    assert "Discovered objects" in pages[1]
