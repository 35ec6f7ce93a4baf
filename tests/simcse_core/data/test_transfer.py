import shutil
from collections import Counter

import pytest

from simcse_core import InputError
from simcse_core.data.classification_tasks import load_transfer
from simcse_core.data.task_catalog import TRANSFER


@pytest.fixture
def copy_of(toy_data, tmp_path):
    def copy(task):
        folder = f"senteval/{TRANSFER[task].folder}"
        return shutil.copytree(toy_data / folder, tmp_path / folder) / TRANSFER[task].files[0].name

    return copy


@pytest.mark.parametrize(
    ("name", "splits", "ones"),
    [
        ("mr", {"train": 10_662}, 5331),
        ("cr", {"train": 3775}, 2407),
        ("subj", {"train": 10_000}, 5000),
        ("mpqa", {"train": 10_606}, 3312),
        ("sst2", {"train": 67_349, "dev": 872, "test": 1821}, 37_569 + 444 + 909),
        ("trec", {"train": 5452, "test": 500}, 1162 + 138),
        ("mrpc", {"train": 4076, "test": 1725}, 2753 + 1147),
    ],
)
def test_the_real_files_have_their_published_counts(real_data, name, splits, ones):
    task = load_transfer(name, real_data)
    assert (Counter(task.splits), task.labels.count(1), task.nested) == (splits, ones, len(splits) == 1)


@pytest.mark.parametrize("name", TRANSFER)
def test_a_wrong_count_is_refused(copy_of, tmp_path, name):
    path = copy_of(name)
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:20]))
    with pytest.raises(InputError, match=f"{path.name} has (19|20) rows, and the standard has"):
        load_transfer(name, tmp_path)


@pytest.mark.parametrize("name", ["cr", "trec", "mrpc"])
def test_windows_line_ends_change_nothing(copy_of, toy_data, tmp_path, name):
    path = copy_of(name)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_transfer(name, tmp_path).digest == load_transfer(name, toy_data).digest


def test_a_row_that_lost_its_label_is_refused(copy_of, tmp_path):
    path = copy_of("trec")
    path.write_text(path.read_text().replace("DESC:x ", "", 1))
    with pytest.raises(InputError, match="line 2: not a row of TREC"):
        load_transfer("trec", tmp_path)


def test_dev_mode_never_reads_the_test_file(copy_of, tmp_path):
    (copy_of("trec").parent / "TREC_10.label").unlink()
    task = load_transfer("trec_dev", tmp_path)
    assert (task.mode, set(task.splits)) == ("dev", {"train"})
