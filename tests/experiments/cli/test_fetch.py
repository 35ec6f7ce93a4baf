"""What `simcse fetch` says to take along. Its downloads are tested in simcse_core/data/test_hub.py."""

from pathlib import Path


def test_it_lists_the_data_folder_only_if_one_is_named(simcse, quick, toy_data):
    without, named = simcse("fetch", *quick).out, simcse("fetch", *quick, f"data.dir={toy_data}").out
    assert "data.dir=" not in without and f"data.dir={toy_data}" in named.replace("\n", "")
    assert all("model folder" in out for out in (without, named))
    assert not list(Path().iterdir())
