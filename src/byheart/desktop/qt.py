"""What pywebview leaves undone on Qt 6, where its own handler of downloads fails."""

from pathlib import Path
from typing import Any

from qtpy.QtCore import QStandardPaths
from qtpy.QtWidgets import QApplication, QFileDialog


def name_the_application() -> None:
    """Name the application, so that a dock matches the window with its menu entry."""
    QApplication.setApplicationName("byheart")
    QApplication.setDesktopFileName("byheart")


def adapt(window: Any) -> None:
    """`window` is pywebview's main window."""
    profile, settings = window.profile, window.profile.settings()
    profile.setHttpCacheType(profile.HttpCacheType.NoCache)
    settings.setAttribute(settings.WebAttribute.JavascriptCanAccessClipboard, True)
    profile.downloadRequested.connect(lambda download: _save(window, download))


def _save(window: Any, download: Any) -> None:
    folder = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DownloadLocation)
    suggested = Path(folder if Path(folder).is_dir() else Path.home(), download.suggestedFileName())
    chosen, _ = QFileDialog.getSaveFileName(window, "byheart", str(suggested))
    if chosen:
        download.setDownloadDirectory(str(Path(chosen).parent))
        download.setDownloadFileName(Path(chosen).name)
        download.accept()
