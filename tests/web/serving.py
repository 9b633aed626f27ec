"""A real `postos serve` process, and a real browser that can reach nothing else."""

import re
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest
import requests
import uvicorn
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

TOKEN = "a-token-for-tests"
SCRIPT_NAME = "<script>document.title='run'</script><img src=x onerror=alert(1)>"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}

_MAX_TABS = 40
_OFFLINE_FLAGS = (
    # It covers addresses as well as names.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
)
# Each window would start processes for an address bar that nobody sees, and each page a spare one.
# The flag replaces Playwright's own, from which the last two lines are.
_UNUSED_FEATURES = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,PreloadTopChromeWebUI,"
    "InitialWebUI,WebUIReloadButton,SpareRendererForSitePerProcess,RenderDocument,"
    "AimEnabled,HttpsUpgrades,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,"
    "OptimizationHints,PaintHolding,PreconnectToSearch"
)


class Server:
    def __init__(self, url):
        self.url, self.session = url, requests.Session()
        self.session.trust_env = False

    def request(self, path, body=None, token=None, **options):
        """A POST if there is a body."""
        method = "GET" if body is None and "data" not in options else "POST"
        headers = options.pop("headers", {}) | (
            {"Authorization": f"Bearer {token}"} if token else {}
        )
        return self.session.request(method, self.url + path, json=body, headers=headers, **options)

    def json(self, path, body=None, token=None):
        response = self.request(path, body, token)
        assert response.status_code == 200, response.text
        return response.json()

    def error(self, path, body=None, token=None, **options):
        """The status, code and message of a failure."""
        response = self.request(path, body, token, **options)
        error = response.json()["error"]
        return response.status_code, error["code"], error["message"]


@contextmanager
def serving(site, token="", tiles="none", options=()):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POSTOS_REVIEW_TOKEN", token)
        arguments = "serve", "--port", 0, "--tiles", tiles, *options
        process = site.spawn(*arguments, stdout=subprocess.PIPE)
    with process:
        try:
            server = Server(re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0])
            server.process = process
            with server.session:
                yield server
        finally:
            process.send_signal(signal.SIGINT)


@contextmanager
def hosting(app, port=0):
    """An ASGI application on loopback in this process, which saves starting Python."""
    runner = uvicorn.Server(uvicorn.Config(app, log_config=None))
    with socket.create_server(("127.0.0.1", port)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = Server(f"http://127.0.0.1:{listener.getsockname()[1]}")
        thread = threading.Thread(target=runner.run, args=([listener],))
        thread.start()
        try:
            with server.session:
                yield server
        finally:
            runner.should_exit = True
            thread.join()


def find_chromium():
    """The shell draws the same pages without a browser's windows, and so more quickly."""
    names = "chromium-headless-shell", "chromium", "chromium-browser"
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def running_chromium(path):
    with sync_playwright() as playwright:
        flags = *_OFFLINE_FLAGS, f"--disable-features={_UNUSED_FEATURES}"
        browser = playwright.chromium.launch(executable_path=path, args=flags)
        yield browser
        browser.close()


def new_page(browser, **options):
    return browser.new_context(**options).new_page()


def tab_to(target):
    """Presses Tab until the target has the focus, and gives the keyboard."""
    for _ in range(_MAX_TABS):
        if target.evaluate("node => node === document.activeElement"):
            return target.page.keyboard
        target.page.keyboard.press("Tab")
    raise AssertionError(f"Tab does not reach {target}")


def fits_phone(page):
    """Whether nothing scrolls sideways."""
    widths = page.locator("html, #panel").evaluate_all("all => all.map((one) => one.scrollWidth)")
    return max(widths) <= PHONE["viewport"]["width"]


def accessibility_faults(page):
    """What axe-core finds in the page as it stands, by rule."""
    found = Axe().run(page).response["violations"]
    return {rule["id"]: [node["html"] for node in rule["nodes"]] for rule in found}
