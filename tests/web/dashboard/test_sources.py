"""What holds for the dashboard's files, without a browser."""

import json
import re
import runpy

import pytest
from support.browser import ROOT

messages = runpy.run_path(str(ROOT / "scripts/messages.py"))
STATIC = messages["STATIC"]


def test_messages_are_found_in_nested_templates_and_must_be_literal(tmp_path):
    (source := tmp_path / "page.js").write_text(
        'html`<p>${a ? html`${tn("One", "Many", n)}` : t("It\'s")}\n'
        '${list.map(() => html`<b title=${t("Deep {x}", { x })} />`)}</p>`'
    )
    found = list(messages["messages_in"](source))
    assert found == [(1, ("One", "Many")), (1, "It's"), (2, "Deep {x}")]
    source.write_text('t("Half " + rest)')
    with pytest.raises(ValueError, match="literal"):
        list(messages["messages_in"](source))


def test_no_message_is_both_plain_and_plural():
    found = {one for path in messages["sources"]() for _, one in messages["messages_in"](path)}
    plurals = {one[0] for one in found if isinstance(one, tuple)}
    assert "Add a memory" in found
    assert "{count} tag selected" in plurals
    assert plurals & found == set()


def test_an_icon_that_does_not_exist_fails_the_build(tmp_path):
    build = runpy.run_path(str(ROOT / "scripts/browser_libraries.py"))
    (tmp_path / "page.js").write_text(
        '<${Button} icon="one" label="no" /> <${Icon} name=${kind === "no" ? "two" : "x-3"} />\n'
        'const look = { icon: isOn ? "four" : "five", tone: "no" }, ICONS = { bad: "six" };'
    )
    names = build["icons_used"](tmp_path)
    assert names == ["five", "four", "one", "six", "two", "x-3"]
    with pytest.raises(LookupError, match="icon five"):
        build["icon_module"](tmp_path, names)
    copied = (STATIC / "vendor/lucide/icons.js").read_text("utf-8")
    missing = [name for name in build["icons_used"](STATIC) if f'"{name}":' not in copied]
    assert missing == [], "Build again: `pip install --no-deps --editable .`"


def test_no_source_turns_text_into_markup_or_code():
    sinks = re.compile(
        r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|srcdoc|\beval\(", re.IGNORECASE
    )
    assert [path for path in messages["sources"]() if sinks.search(path.read_text("utf-8"))] == []


def test_libraries_are_pinned_without_addresses_and_carry_their_licences():
    wanted = json.loads((ROOT / "package.json").read_text())["dependencies"]
    locked = json.loads((ROOT / "package-lock.json").read_text())["packages"]
    assert not any("resolved" in entry for entry in locked.values())
    for name, version in wanted.items():
        assert locked[f"node_modules/{name}"]["version"] == version
    for name in wanted.keys() - {"esbuild"}:  # which only builds
        assert (STATIC / "vendor" / name.rpartition("/")[2] / "LICENSE").stat().st_size
