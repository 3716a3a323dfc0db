"""Debian's Chromium, headless."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Debian's chromium, which .ci/run installs")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # No name resolves, so that neither a page nor the browser itself can leave this machine.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[rules])


def shown(page):
    """The (sha256, category) of each card in the list."""
    expect(page.locator("#cards .card").first).to_be_visible()
    script = (
        "cards => cards.map(c => [c.querySelector('img').src.split('/').pop(), c.querySelector('.name').textContent])"
    )
    return page.locator("#cards .card").evaluate_all(script)


def broken_pictures(page):
    return page.locator("img[src]").evaluate_all(
        """async images => (await Promise.all(images.map(image => {
            image.loading = 'eager';
            return image.decode().then(() => null, () => image.src);
        }))).filter(Boolean)"""
    )


expect.set_options(timeout=30_000)
