from threading import Barrier

import numpy as np
import pytest

from foxhunt_rt.layout import MASKED
from foxhunt_rt.ops import threads
from foxhunt_rt.ops._product import product, suits
from foxhunt_rt.ops.cpu import CpuOps
from support.compare import assert_close, assert_equal
from support.training import small_trainer
from support.twins import Twins


def randoms(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("rows", "depth", "width"), [(6, 16, 64), (7, 1024, 128), (257, 256, 1024), (12, 48, 96)]
)
def test_the_product_is_exact_on_whole_numbers(rows, depth, width, order):
    shapes = (rows, depth), (depth, width), width
    x, matrix, bias = (np.round(10 * each) for each in randoms(*shapes))
    assert_equal(product(x, matrix.copy(order), None), x @ matrix)
    assert_equal(product(x, matrix.copy(order), bias), x @ matrix + bias)


def test_a_rows_product_does_not_depend_on_the_other_rows():
    x, matrix = randoms((100, 256), (256, 256))
    assert_equal(product(x[31:40], matrix, None), product(x, matrix, None)[31:40])


@pytest.mark.parametrize("shape", [(5, 16, 64), (6, 262, 64), (6, 1040, 64), (6, 16, 48)])
def test_the_product_refuses_shapes_that_would_take_it_out_of_bounds(shape):
    assert not suits(*shape)
    with pytest.raises(AssertionError):
        product(*randoms(shape[:2], shape[1:]), None)


@pytest.mark.parametrize("rows", [700, 4200])
def test_tiles_with_unequal_numbers_of_labels_give_the_whole_batchs_losses_and_gradient(rows):
    twins = Twins("cpu", rows, 3)
    twins.prepare_update()
    labels = twins.get("batch.labels")[0]
    labels[0, :400], labels[1, 5:] = MASKED, MASKED
    twins.set("batch.labels", labels)
    twins.run(lambda t: t.differentiate())
    assert_equal(*twins.get("aux.valid_count"))
    assert_close(*twins.get("aux.loss"))
    tiled, whole = twins.get("gradient")
    assert np.linalg.norm(tiled - whole) < 1e-3 * np.linalg.norm(whole)


def test_the_number_of_cores_changes_no_bit(monkeypatch):
    def updated(cores):
        monkeypatch.setattr(threads, "cores", lambda: cores)
        trainer = small_trainer(CpuOps(), 3, batch_size=1000)
        trainer.collect()
        trainer.replay.sample()
        trainer.update()
        trainer.update()
        return np.array([*vars(trainer.parameters).values()])

    assert_equal(updated(1), updated(4))


def test_branches_run_side_by_side(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 2)
    both = Barrier(2, timeout=20)
    CpuOps().overlap(both.wait, both.wait)
