import pytest

import foxhunt_rt
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.research.outputs import claimed


def test_a_folder_that_another_run_is_writing_in_is_refused_and_left_to_it(tmp_path):
    out = tmp_path / "run"
    with claimed(out):
        with pytest.raises(foxhunt_rt.InputError, match="Another run is writing"):
            foxhunt_rt.train(planted_market("noise", 3000, 0).bars, out, device="cpu")
        assert out.is_dir()
    assert not out.exists()


def test_results_that_appeared_since_the_first_check_are_not_overwritten(tmp_path):
    (tmp_path / "summary.json").write_text("{}")
    with pytest.raises(foxhunt_rt.InputError, match="already holds results"), claimed(tmp_path):
        pass
