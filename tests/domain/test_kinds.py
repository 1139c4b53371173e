import pytest

from byheart.domain.kinds import KINDS
from byheart.domain.records import Body, Record


def test_a_record_of_a_kind_that_is_not_in_the_table_cannot_be_made():
    with pytest.raises(ValueError, match="missing from"):
        Record.create("diary_1", "diary", "p_1", "me", Body())


@pytest.mark.parametrize("name", KINDS)
def test_each_kind_names_models_and_fields_that_exist(name):
    kind = KINDS[name]
    assert issubclass(kind.model(), Body) and issubclass(kind.model(erased=True), Body)
    assert set(kind.path_fields) <= kind.model().model_fields.keys()
    assert kind.id_prefix and [one.id_prefix for one in KINDS.values()].count(kind.id_prefix) == 1
