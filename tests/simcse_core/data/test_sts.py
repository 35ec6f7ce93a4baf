import shutil
from pathlib import Path

import pytest

from simcse_core import InputError, load_scored_pairs, load_sts

SIZES = {"sts12": 3108, "sts13": 1500, "sts14": 3750, "sts15": 3000, "sts16": 1186}
SIZES |= {"stsb_dev": 1500, "stsb_test": 1379, "sickr": 4927}


def own(content, name="mine.csv", scale=(0, 5), **options):
    Path(name).write_bytes(content.encode())
    return load_scored_pairs(name, scale, 4, **options)


@pytest.mark.parametrize("task", SIZES)
def test_each_score_stays_with_its_pair(toy_data, task):
    pairs = load_sts(task, toy_data)
    shared = [len(set(a.split()) & set(b.split())) for a, b in zip(pairs.first, pairs.second, strict=True)]
    assert len(pairs.gold) == SIZES[task]
    assert sum(count == score for count, score in zip(shared, pairs.gold, strict=True)) > 0.97 * SIZES[task]


@pytest.mark.parametrize(
    ("task", "file"),
    [
        ("stsb_dev", "STS/STSBenchmark/sts-dev.csv"),
        ("sickr", "SICK/SICK_test_annotated.txt"),
        ("sts13", "STS/STS13-en-test/STS.gs.OnWN.txt"),
        ("sts13", "STS/STS13-en-test/STS.input.OnWN.txt"),
    ],
)
@pytest.mark.parametrize("change", ["cut", "grown", "missing"])
def test_a_cut_altered_or_missing_standard_file_is_named(toy_data, task, file, change):
    path = Path(shutil.copytree(toy_data, "data")) / "senteval" / file
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[:-1] if change == "cut" else lines + lines[-1:]))
    if change == "missing":
        path.unlink()
    with pytest.raises(InputError, match=r"(OnWN|sts-dev|SICK_test).*(cut or altered|No such file)|No such file.*SICK"):
        load_sts(task, "data")


@pytest.mark.parametrize(
    "content",
    [
        'sentence1,sentence2,score\nNA,007,4.5\n"""Go, now",b,1\n',
        '\ufeffMy pairs;;\r\n;;\r\nSCORE;Sentence 2;Sentence 1\r\n4,5;007;NA\r\n;;\r\n1,0;b;"""Go, now"\r\n',
        'sentence_A\tsentence_B\tlabel\nNA\t007\t4.50\n"Go, now\tb\t1\n',
        'g\tf\t2012\t0001\t4.500\tNA\t007\ng\tf\t2012\t0002\t1.000\t"Go, now\tb\tsource\tsource\n',
    ],
)
def test_own_pairs_as_people_save_them(content):
    pairs = own(content)
    assert (pairs.name, pairs.first, pairs.second) == ("mine.csv", ["NA", '"Go, now'], ["007", "b"])
    assert pairs.gold == [4.5, 1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,b,5\nc,d,high\n", "line 3: the score 'high' is not a number"),
        ("a,b,5\nc,d,nan\n", "line 3: the score 'nan'"),
        ("a,b,5\nc,d,\n", "line 3: the score ''"),
        ("a,b,5\nc,d,3,5\n", "line 3: 4 cells"),
        ("a,b,5\nc,d,7\n", "line 3: the score 7 is outside the scale 0 to 5"),
        ("a,b,5\n,d,1\n", "line 3: a sentence is empty"),
        ("a,b,5\nc,d,5\n", "two different scores"),
        ("a,b,0.9\nc,d,0.1\n", "no score above 4"),
    ],
)
def test_bad_pairs_name_the_cause(rows, message):
    with pytest.raises(InputError, match=f"mine.csv.*{message}"):
        own("sentence1,sentence2,score\n" + rows)


def test_own_columns_and_a_name_that_is_no_standard_sets():
    pairs = own("x,y,z\na,b,5\nc,d,1\n", "stsb_dev", columns=["y", "x", "z"])
    assert pairs.first == ["b", "d"] and pairs.name != "stsb_dev"


def test_the_real_files(real_data):
    assert {task: len(load_sts(task, real_data).gold) for task in SIZES} == SIZES
    for name, task in (("sts-dev.csv", "stsb_dev"), ("sts-test.csv", "stsb_test")):
        assert load_scored_pairs(real_data / "stsb_raw" / name, (0, 5), 4).gold == load_sts(task, real_data).gold
