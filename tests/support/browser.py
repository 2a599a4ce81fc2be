"""Built sites in real Chromium. No request leaves this machine."""

import contextlib
import functools
import http.server
import shutil
import threading

from axe_playwright_python.sync_playwright import Axe

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = [
    # Unlike Playwright's routes, this keeps the browser's cache, and holds for its own requests.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    # Each new window would render its address bar's pop-ups, which is as much work as the page.
    # Playwright disables PaintHolding too, but this list takes the place of its own.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,PaintHolding",
]


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(folder):
    handler = functools.partial(QuietHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def launch(playwright):
    return playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS)


@functools.cache
def _window(browser):
    """A new tab takes half the work of a new window, and has the theme's scripts cached."""
    return browser.new_context()


def visit(browser, address, scheme="light", width=1280, name="sink"):
    page = _window(browser).new_page()
    stored = {"origin": address, "storageTypes": "local_storage"}
    page.context.new_cdp_session(page).send("Storage.clearDataForOrigin", stored)
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 900})
    page.goto(f"{address}/{name}.html")
    return page


def violations(page, selector, rules=None):
    options = {"runOnly": rules} if rules else {}
    found = Axe().run(page, context=selector, options=options).response
    assert found["passes"], "axe checked nothing"
    return [
        node["failureSummary"] + node["html"]
        for rule in found["violations"]
        for node in rule["nodes"]
    ]
