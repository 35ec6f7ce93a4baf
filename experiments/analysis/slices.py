"""Divide a set's items into slices, by subset, gold score, length and word overlap. Pure functions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from experiments.records.data import Gold

MOST_BANDS, ITEMS_FOR_A_BAND = 3, 50
# For each stored feature: the title of its bands, and their unit.
FEATURE_BANDS = {"length": ("Length", " words"), "length_gap": ("Length gap", " words"), "overlap": ("Overlap", "%")}


@dataclass(frozen=True, eq=False)
class Slice:
    by: str  # what divides the set, such as "Length"
    name: str  # such as "3 to 8 words"
    items: np.ndarray  # their indexes

    @property
    def title(self) -> str:
        return f"{self.by}: {self.name}"


def divisions_of(stored: Gold, kind: str) -> list[list[Slice]]:
    """Return each way to divide the set into two slices or more.

    Only graded pairs have bands of gold score, since average precision needs both labels in a slice.
    """
    divisions = []
    for column, subsets in stored.subsets.items():
        of_items, by = np.array(subsets.of_items), column[:1].upper() + column[1:]
        divisions.append([Slice(by, name, np.flatnonzero(of_items == i)) for i, name in enumerate(subsets.names)])
    if kind == "similarity":
        divisions.append(list(_bands(np.array(stored.gold), "Gold score", "")))
    for feature, (by, unit) in FEATURE_BANDS.items():
        if feature in stored.features:
            divisions.append(list(_bands(np.array(stored.features[feature]), by, unit)))
    return [slices for slices in divisions if len(slices) > 1]


def _bands(values: np.ndarray, by: str, unit: str) -> Iterator[Slice]:
    """Cut the items into bands that are as equal in size as can be, while equal values stay together."""
    levels, counts = np.unique(values, return_counts=True)
    bands, share_up_to = min(MOST_BANDS, len(values) // ITEMS_FOR_A_BAND), counts.cumsum() / len(values)
    if len(levels) == 1:
        return
    tops = np.unique([levels[abs(share_up_to[:-1] - i / bands).argmin()] for i in range(1, bands)])
    band_of_item = np.searchsorted(tops, values)
    for band in range(len(tops) + 1):
        items = np.flatnonzero(band_of_item == band)
        low, high = values[items].min(), values[items].max()
        yield Slice(by, f"{low:.4g}{unit}" if low == high else f"{low:.4g} to {high:.4g}{unit}", items)


def cues_of(stored: Gold) -> dict[str, np.ndarray]:
    """Return, by name, each feature of a pair that a model could lean on in place of its meaning."""
    if "length_gap" not in stored.features:
        return {}
    length, gap, overlap = (np.array(stored.features[name]) for name in ("length", "length_gap", "overlap"))
    cues = {"long texts": length, "equal lengths": -gap, "shared words": overlap}
    return {name: values for name, values in cues.items() if np.ptp(values)}
