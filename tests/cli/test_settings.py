import re

import pytest

from foxhunt_rt import Config, InputError
from foxhunt_rt.cli.settings import read_settings


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("positions=0,1", {"positions": (0, 1)}),
        ("positions=[0,1]", {"positions": (0, 1)}),
        ('positions="[-1, 0, .5]"', {"positions": (-1, 0, 0.5)}),
        ("positions=(0 2)", {"positions": (0, 2)}),
        ("bridge=off", {"bridge": "off"}),
        ('bridge="off"', {"bridge": "off"}),
        ("'bridge=OFF'", {"bridge": "off"}),
        ("bridge=false", {"bridge": "off"}),
        ("brackets=off", {"brackets": False}),
        ("brackets='False'", {"brackets": False}),
        ("learning_rate = 1e-4", {"learning_rate": 1e-4}),
        ("envs=4_096", {"envs": 4096}),
        ("time_limit=none", {"time_limit": None}),
    ],
)
def test_set_takes_values_as_people_type_them(text, expected):
    assert Config(**read_settings(None, [text])) == Config(**expected)


@pytest.mark.parametrize("text", ["epochs", "epochs=", "=3"])
def test_set_needs_a_key_and_a_value(text):
    with pytest.raises(InputError, match="is not key=value"):
        read_settings(None, [text])


def test_a_flag_beats_set_which_beats_the_file(tmp_path):
    file = tmp_path / "settings.toml"
    file.write_text("seed = 1\nfolds = 1\nepochs = 1\n")
    config = Config(**read_settings(file, ["seed=2", "folds=2"], seed=0, epochs=None))
    assert (config.seed, config.folds, config.epochs) == (0, 2, 1)


def test_a_file_saved_by_notepad_is_read(tmp_path):
    file = tmp_path / "settings.toml"
    file.write_text('positions = [0, 1]\r\nbridge = "off"\r\n', encoding="utf-8-sig")
    assert read_settings(file, None) == {"positions": [0, 1], "bridge": "off"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No such file"),
        (b"seed = 1\nbridge = off\n", "line 2"),
        ("seed = 1".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, content, words):
    file = tmp_path / "settings.toml"
    if content:
        file.write_bytes(content)
    with pytest.raises(InputError, match=f"{re.escape(str(file))}.*{words}"):
        read_settings(file, None)
