"""A nest gives the right result with each team, whichever the cost model prefers."""

import pytest
from nests import NESTS, check_nest


@pytest.mark.parametrize("cramped", [False, True], ids=["roomy", "cramped"])
@pytest.mark.parametrize("name", NESTS)
def test_each_team_is_right(backend, name, cramped):
    check_nest(name, cramped)
