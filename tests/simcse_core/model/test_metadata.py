import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from simcse_core import InputError
from simcse_core.model import metadata


def test_offline_an_uncached_file_is_not_taken_for_an_absent_one(monkeypatch):
    def unreachable(*args, **kwargs):
        raise LocalEntryNotFoundError("offline")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", unreachable)
    with pytest.raises(InputError, match="pooling is unknown"):
        metadata.read_metadata("someone/model")
    assert metadata.read_metadata("someone/model", pooler_given=True).maker == "unknown"
