"""A task ticks its box in the files that spec-kit writes."""

from support.front_doors import cli
from support.sessions import write_tree


def test_a_box_is_found_without_its_number_and_marks(project):
    boxes = "- [ ] T001 [P] [US1] Add the field\n- [ ] T002 Test it\n"
    write_tree(project, {"specs/001-cart/tasks.md": boxes})
    cli("task", "create", "001-cart", "Add the field")
    cli("task", "update", "1", "--status", "completed")
    assert (project / "specs/001-cart/tasks.md").read_text() == boxes.replace("[ ]", "[x]", 1)
