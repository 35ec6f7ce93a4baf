from itertools import islice

import pytest

from simcse_core.seeding import batch_order, stream_seed


@pytest.mark.parametrize(("rows", "size"), [(10, 4), (8, 4), (3, 64), (65, 64)])
def test_each_epoch_has_every_row_once_and_any_step_can_be_resumed(rows, size):
    per_epoch = -(-rows // size)
    batches = list(islice(batch_order(rows, size, 0), 3 * per_epoch))
    for start in range(0, len(batches), per_epoch):
        assert sorted(row for batch in batches[start : start + per_epoch] for row in batch) == list(range(rows))
    assert all(next(batch_order(rows, size, 0, done)) == batch for done, batch in enumerate(batches))


def test_seeds_epochs_and_purposes_differ():
    first, second = islice(batch_order(50, 50, 0), 2)
    assert first != second and first != next(batch_order(50, 50, 1))
    assert len({stream_seed(s, p, i) for s in range(5) for p in ("order", "dropout") for i in range(5)}) == 50
