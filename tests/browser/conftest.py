"""A real server, started by our launcher, and a page of it in Chromium."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

PATIENCE = 240
"""Seconds to wait for anything. A loaded machine may also have the kernels to compile."""

LAUNCH = "import sys\nfrom sysid_workbench.cli import launch, main\n{}\nsys.exit(main())"
STOCK_LIMIT = "launch._SERVER_SETTINGS.clear()"


def unavailable(reason):
    (pytest.fail if os.environ.get("SYSID_REQUIRE_BROWSER") else pytest.skip)(reason)


@pytest.fixture(scope="module")
def browser():
    try:
        from playwright.sync_api import Error, expect, sync_playwright
    except ImportError:
        unavailable('Playwright is not installed; it is in the "test" extra.')
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        try:
            chromium = playwright.chromium.launch(executable_path=path)
        except Error as error:
            unavailable(f"No Chromium starts; put one on PATH. {str(error).splitlines()[0]}")
        yield chromium
        chromium.close()


@contextmanager
def serving(command, folder, stock_limit=False):
    """Run a launcher in `folder`, with Jupyter settings of its own. Yields the printed address."""
    home, log = folder / "jupyter", folder / "server.log"
    (home / "config").mkdir(parents=True)
    (home / "config" / "jupyter_server_config.json").write_text(
        '{"LabApp": {"expose_app_in_browser": true, "news_url": null,'
        ' "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",'
        ' "extension_manager": "readonly"}}'
    )
    news = home / "config/lab/user-settings/@jupyterlab/apputils-extension"
    news.mkdir(parents=True)  # Its question would cover a corner of the page.
    (news / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    places = {"JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "IPYTHONDIR": "ipython"}
    environment = os.environ | {name: str(home / place) for name, place in places.items()}
    code = LAUNCH.format(STOCK_LIMIT * stock_limit)
    arguments = [sys.executable, "-c", code, *command, "--no-browser", "--port", "0"]
    with log.open("w") as output:
        server = subprocess.Popen(
            arguments,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while not (printed := re.search(r"^Open (\S+)\n", log.read_text(), re.MULTILINE)):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield printed[1]
    finally:
        server.terminate()
        try:
            server.wait(60)
        finally:
            server.kill()


class Screen:
    """The workbench on a page, worked as a user would."""

    def __init__(self, page, address, folder):
        self.page, self.address, self.folder = page, address, folder

    def run_notebook(self):
        self.page.wait_for_function(
            """() => {
                const context = window.jupyterapp?.shell.currentWidget?.sessionContext;
                const kernel = context?.session?.kernel;
                return kernel?.connectionStatus === 'connected' && kernel.status === 'idle';
            }"""
        )
        self.page.evaluate("() => { window.jupyterapp.commands.execute('notebook:run-all-cells') }")

    def tab(self, title):
        self.page.locator(".sysid-workbench .lm-TabBar-tab", has_text=title).click()
        self.panel = self.page.locator(f".sysid-{title.lower()}.sysid")
        self.find("status").wait_for()

    def find(self, name, inside=""):
        return self.panel.locator(f".sysid-{name} {inside}").locator("visible=true").first

    def press(self, name):
        self.find(name).click()

    def toggle(self, name, label):
        self.find(name).get_by_role("button", name=label).click()

    def choose(self, name, value):
        self.find(name, "select").select_option(value)

    def type(self, name, text):
        box = self.find(name, ":is(input, textarea)")
        box.fill(text)
        box.press("Tab")

    def upload(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.panel.locator(".widget-upload").click()
        chooser.value.set_files(path)

    def download(self, button, name):
        self.press(button)
        with self.page.expect_download() as download:
            self.panel.get_by_role("link", name=f"Download {name}").click()
        assert download.value.suggested_filename == name
        download.value.save_as(target := self.folder / "downloads" / name)
        return target

    def sees(self, name, text):
        from playwright.sync_api import expect

        expect(self.find(name)).to_contain_text(text)


@pytest.fixture
def launch(browser, tmp_path):
    """Opens "lab" or "app" in a page. Files already in `tmp_path` are the user's."""

    @contextmanager
    def opened(*command, stock_limit=False):
        with (
            serving(command, tmp_path, stock_limit) as address,
            browser.new_context(viewport={"width": 1280, "height": 1000}) as context,
        ):
            page = context.new_page()
            page.set_default_timeout(1000 * PATIENCE)
            page.goto(address)
            screen = Screen(page, address, tmp_path)
            if command[0] == "lab":
                screen.run_notebook()
            try:
                yield screen
            except BaseException:
                page.screenshot(path=tmp_path / "failure.png")
                raise

    return opened
