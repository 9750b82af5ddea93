import math

import pytest

from foxhunt_rt import Config, InputError

pytestmark = pytest.mark.parametrize("key", Config.model_fields)


def test_every_setting_refuses_what_is_absurd(key):
    table = {"ES": 1} if key == "instruments" else {}
    for value in (-(10**20), 10**20, math.nan, math.inf, "absurd", [0, 1e20], [0, math.nan], table):
        with pytest.raises(InputError, match=f"The setting {key} cannot be"):
            Config(**{key: value})


def test_every_mistyped_key_gets_its_suggestion(key):
    swapped = key[:-2] + key[-1] + key[-2]
    for typo in {key[:-1], key + key[-1], swapped, key.upper(), key.replace("_", "-")} - {key}:
        with pytest.raises(InputError, match=rf"Did you mean {key}\?"):
            Config(**{typo: 1})
