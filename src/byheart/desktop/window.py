"""The window, which pywebview draws, and the server that lives as long as it."""

import html
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

from byheart.daemon.http import HttpServer, PortBusy, in_background
from byheart.desktop import ICON
from byheart.errors import ByheartError
from byheart.runtime.system import has_screen
from byheart.settings import load_settings

_INSTEAD = "Or use `byheart web`, in a browser."


def require_extra() -> None:
    if not find_spec("webview"):
        raise ByheartError(
            "A window needs the extra `desktop`. "
            f"In byheart's checkout, run: pipx install --force '.[desktop]'. {_INSTEAD}"
        )


def run() -> None:
    """Returns when the window is closed."""
    if not has_screen():
        raise ByheartError(
            "There is no display: neither DISPLAY nor WAYLAND_DISPLAY is set. "
            f"Run this in a graphical session. {_INSTEAD}"
        )
    require_extra()
    with ExitStack() as running:
        try:
            profile = load_settings().home / "desktop"
            server = running.enter_context(serving(profile))
        except ByheartError as error:
            if not (sys.stderr and sys.stderr.isatty()):  # from a menu, nobody would see it
                _show(page=f"<p style='font: 1rem sans-serif'>{html.escape(str(error))}</p>")
            raise
        _show(link=window_link(server.link()), profile=profile)


def window_link(link: str) -> str:
    """Tells the page to keep search words out of its address, which the profile records."""
    return link.replace("/#", "/?window#", 1)


@contextmanager
def serving(profile: Path) -> Iterator[HttpServer]:
    """On the last port if it is free, since the page's theme and language are kept by port."""
    kept = profile / "port"
    last = kept.read_bytes() if kept.exists() else b""
    with ExitStack() as running:
        try:
            port = int(last) if last.isdigit() and int(last) < 2**16 else 0
            server = running.enter_context(in_background(port=port))
        except PortBusy:
            server = running.enter_context(in_background())
        else:
            profile.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            profile.mkdir(mode=0o700, exist_ok=True)
            kept.write_text(str(server.port), encoding="ascii")
        yield server


def _show(*, link: str | None = None, page: str | None = None, profile: Path | None = None) -> None:
    import webview

    webview.settings["ALLOW_DOWNLOADS"] = True
    webview.settings["ALLOW_FILE_URLS"] = False
    width, height = (1280, 840) if link else (640, 420)
    window = webview.create_window(
        "byheart", link, page, width=width, height=height, min_size=(380, 420), text_select=True
    )
    assert window
    uses_qt = sys.platform == "linux" and find_spec("qtpy")
    try:
        if uses_qt:
            from byheart.desktop import qt

            webview.settings["ALLOW_DOWNLOADS"] = False  # `qt` takes them over
            qt.name_the_application()
            window.events.before_show += lambda: qt.adapt(window.native)
        webview.start(
            gui="qt" if uses_qt else None,
            private_mode=not profile,
            storage_path=str(profile) if profile else None,
            icon=str(ICON),
        )
    except (ImportError, webview.WebViewException) as error:
        raise ByheartError(
            f"The window cannot open: {error}\n"
            f"docs/reference/dashboard.md lists what it needs. {_INSTEAD}"
        ) from None
