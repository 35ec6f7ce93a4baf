"""docs/settings.md, and the descriptions in conf/ from which it is generated."""

import yaml

from experiments.config import CONF, reference, trial_studies
from experiments.config.descriptions import choices_of, read_choice, settings
from experiments.config.keys import DERIVED, ROLES, role_of
from experiments.config.schema import flatten


def test_the_page_is_fresh():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page_text(), "Run `make settings`"


def test_every_key_and_choice_has_a_description():
    choices = [read_choice(group, name) for group in ("pairs", "method") for name in choices_of(group)]
    described = {one.key for one in settings() if one.description.endswith(".")}
    of_choices = [one for choice in choices for one in choice.own_settings]
    assert all(one.description for one in of_choices)
    assert described == {key for key in ROLES if DERIVED not in role_of(key)} - {one.key for one in of_choices}
    groups = ("pairs", "method", "scale", "preset", "recipe")
    assert all(read_choice(group, name).description for group in groups for name in choices_of(group))


def test_the_defaults_shown_are_those_of_the_file():
    tree = yaml.safe_load((CONF / "config.yaml").read_bytes())
    written = flatten({key: value for key, value in tree.items() if key not in ("defaults", "hydra")})
    assert {one.key: yaml.safe_load(one.value) for one in settings() if not choices_of(one.key)} == written


def test_the_trials_are_the_studies_that_say_so():
    marked = [file.stem for file in sorted(CONF.glob("study/*.yaml")) if yaml.safe_load(file.read_bytes()).get("trial")]
    assert trial_studies() == marked and "recipe_check" in marked and "dropout" not in marked
