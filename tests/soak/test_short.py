import pytest

from tests.soak.run import run


@pytest.mark.mysql
def test_a_short_soak(site, db, tmp_path):
    counts, problems = run(site, tmp_path, rows=10_000, seconds=15, seed=1)
    assert {name: count for name, count in problems.items() if count} == {}
    assert counts["source rows"] + counts["published events"] >= 10_000
    assert (
        min(counts["failed"], counts["database crash"], counts["killed worker"], counts["purge of all connections"]) > 0
    )
