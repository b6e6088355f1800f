"""A plain word takes a quicker way than a regular expression, to the same jobs."""

import pytest

from tests.support.clusters import job, selection, snapshot


@pytest.mark.parametrize("others", [(), ("Straße",)], ids=["ascii", "beyond"])
@pytest.mark.parametrize("word", ["train", "Train", "n_1", "a-b", "1", "absent"])
def test_a_word_matches_what_it_would_in_a_group(word, others):
    names = ("train_1", "TRAIN_1", "reTrain", "A-B", "x", *others)
    cluster = snapshot(jobs=[job(str(n), name=name) for n, name in enumerate(names, 20)])
    found = selection(cluster, f"name:{word}").jobs
    assert found == selection(cluster, f"name:({word})").jobs
    assert bool(found) is (word != "absent")
