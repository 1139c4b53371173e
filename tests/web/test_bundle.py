"""The dashboard's bundle is kept by browsers for good, so it must never outlive its source."""

import shutil

import pytest

from byheart.web import bundle, pages


@pytest.mark.parametrize("edited", ["pages/network/scene.js", "css/base.css", "vendor/stamp.txt"])
def test_after_an_edit_the_sources_are_served(site, tmp_path, monkeypatch, edited):
    static = tmp_path / "static"
    shutil.copytree(bundle.FOLDER, static, ignore=shutil.ignore_patterns("bundle-*", "three"))
    for module in (bundle, pages):
        monkeypatch.setattr(module, "FOLDER", static)
    (built := bundle.bundle_folder()).mkdir()
    (built / "index.html").write_text("bundled")
    assert site.client().get("/").text == "bundled"
    with (static / edited).open("a") as file:
        file.write("\n")
    assert 'src="static/main.js"' in site.client().get("/").text


def test_only_the_bundle_is_kept_without_asking(site):
    [built] = bundle.FOLDER.glob(f"{bundle.PREFIX}*")

    def keeping(path):
        return site.client().get(path).headers["cache-control"]

    assert "immutable" in keeping(f"/static/vendor/{built.name}/main.js")
    assert keeping("/static/main.js") == "no-cache"
    assert keeping("/") == keeping(f"/static/vendor/{built.name}/missing.js") == "no-store"
