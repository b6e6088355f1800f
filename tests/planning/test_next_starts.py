import random

from cluster_tui.planning.spans import Opening


def test_the_next_starts_are_the_first_of_all_starts_that_are_not_over():
    chance = random.Random(1)
    for _ in range(500):
        edges = sorted(chance.sample(range(30), 6))
        opening = Opening([list(zip(edges[::2], edges[1::2], strict=True))])
        length, moment = chance.randint(1, 8), chance.randint(0, 30)
        later = [span for span in opening.starts(length) if span[1] > moment]
        assert opening.next_starts(length, moment) == (later[0] if later else None)
