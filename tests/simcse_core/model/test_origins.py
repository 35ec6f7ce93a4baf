import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from simcse_core import InputError
from simcse_core.model import origins


def test_offline_an_uncached_file_is_not_taken_for_an_absent_one(monkeypatch):
    def unreachable(*args, **kwargs):
        raise LocalEntryNotFoundError("offline")

    monkeypatch.setattr(origins, "hf_hub_download", unreachable)
    with pytest.raises(InputError, match="pooling is unknown"):
        origins.origin_of("someone/model")
    assert origins.origin_of("someone/model", pooler_given=True).maker == "unknown"
