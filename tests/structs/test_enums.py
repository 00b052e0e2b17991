import pytest

from dmabench import _native
from dmabench.plan.calls import CallFault, Origin
from dmabench.plan.host import HostFamily
from dmabench.verify import ledger


@pytest.mark.parametrize("enum", [Origin, CallFault, HostFamily])
def test_a_plans_enum_has_the_same_names_in_cpp(enum):
    assert set(enum.__members__) == set(getattr(_native, enum.__name__).__members__)


def test_every_rule_of_the_ledger_has_a_name_and_a_message():
    assert set(_native.SharedProgress().breaches()) == set(_native.Rule) == set(ledger._RULES)
