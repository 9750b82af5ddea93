import copy
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from foxhunt_rt.runtime import bfloat16
from foxhunt_rt.runtime.dtypes import encode
from support.fake_driver import Log
from support.runtime_rig import PAIR, Rig, on_both_drivers


@on_both_drivers
def test_arrays_survive_a_round_trip():
    rig = Rig()
    for array in (
        np.arange(24, dtype=np.float32).reshape(2, 3, 4),
        np.arange(12).reshape(3, 4).T,
        np.array([True, False]),
        np.array(2.5),
        np.empty((0, 3), np.int8),
        np.array([(0.5, 3), (-1, 4)], PAIR),
    ):
        first, second = rig.upload(array), rig.device.alloc(array.shape, array.dtype)
        second.copy_from_device(first, rig.stream)
        assert (first.shape, first.size, first.nbytes) == (array.shape, array.size, array.nbytes)
        assert_array_equal(second.copy_to_host(rig.stream), array, strict=True)


@on_both_drivers
def test_views_address_the_same_elements_as_numpy():
    rig = Rig()
    array = np.arange(30, dtype=np.int16).reshape(5, 3, 2)
    buffer = rig.upload(array)
    for view in (
        lambda a: a[2],
        lambda a: a[-1][1][0],
        lambda a: a[np.int64(1) : 4][1:],
        lambda a: a[-3:-1],
        lambda a: a[5:],
        lambda a: a[1:].reshape(-1, 4)[2],
        lambda a: a.reshape((6, 5))[:2],
    ):
        assert rig.read(view(buffer)) == view(array).tolist()
    buffer[1:3].fill(-1, rig.stream)
    array[1:3] = -1
    assert [rig.read(row) for row in buffer] == array.tolist()


@pytest.mark.fake
def test_views_that_leave_the_slice_or_skip_rows_are_refused():
    buffer = Rig().device.alloc((4, 3), np.float32)
    for key in (4, -5, slice(0, 5), slice(-5, 2), slice(3, 2)):
        with pytest.raises(IndexError, match="not within 4 rows"):
            buffer[key]
    with pytest.raises(IndexError):
        buffer[:2][2]
    with pytest.raises(ValueError, match="contiguous"):
        buffer[::2]
    for shape in ((13,), (5, -1), (-1, -1), (-3, -4), (0, -1)):
        with pytest.raises(ValueError, match="cannot reshape"):
            buffer.reshape(*shape)


@pytest.mark.fake
def test_impossible_shapes_and_dtypes_are_refused():
    device = Rig().device
    for shape in (-1, (-2, -2), (1 << 32, 1 << 32)):
        with pytest.raises(ValueError, match="cannot allocate"):
            device.alloc(shape, np.int8)
    for dtype in (object, "U3", ">i4", np.complex64, [("a", object)]):
        with pytest.raises(TypeError, match="numbers or structs"):
            device.alloc(1, dtype)


@on_both_drivers
def test_offsets_pass_four_gibibytes():
    rig = Rig()
    buffer = rig.device.alloc((5, 1 << 30), np.int8)
    buffer[0][:2].fill(1, rig.stream)
    buffer[4][:2].fill(2, rig.stream)
    flat = buffer.reshape(-1)
    assert len(flat) == flat.nbytes == 5 << 30
    assert rig.read(flat[:2]) == [1, 1]
    assert rig.read(flat[4 << 30 :][:2]) == [2, 2]


@on_both_drivers
def test_fill_sets_every_element_of_any_dtype_and_no_neighbour():
    rig = Rig()
    for dtype, value in [
        (bool, True),
        (np.int8, -1),
        (np.int16, 258),
        (np.float32, 0.5),
        (np.float32, -0.0),
        (np.uint64, 0x0102030401020304),
        (np.int64, 1),
        (np.float64, np.nan),
        (PAIR, 0),
    ]:
        for count in (0, 1, 2, 1000):
            expected = np.ones(count + 2, np.uint8).repeat(np.dtype(dtype).itemsize).view(dtype)
            buffer = rig.upload(expected)
            buffer[1:-1].fill(value, rig.stream)
            expected[1:-1] = value
            result = buffer.copy_to_host(rig.stream)
            if dtype is PAIR:  # NumPy does not write a struct's padding
                assert result.tolist() == expected.tolist()
            else:
                assert result.tobytes() == expected.tobytes(), (dtype, count)


@pytest.mark.parametrize(
    ("value", "bits"),
    [(1, 0x3F80), (-2.0, 0xC000), (1 + 2**-8, 0x3F80), (1 + 3 * 2**-8, 0x3F82), (np.nan, 0x7FFF)],
)
def test_a_bfloat16_fill_rounds_to_nearest_even(value, bits):
    assert encode(value, bfloat16) == bits.to_bytes(2, "little")


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (128, "i1"),
        (np.int64(-1), "u4"),
        (0.5, "i4"),
        (np.nan, "i4"),
        (2, "?"),
        (1e39, "f4"),
        (1, PAIR),
    ],
)
def test_a_fill_value_that_the_dtype_cannot_hold_is_refused(value, dtype):
    with pytest.raises(ValueError, match=r"cannot hold|only be filled with 0"):
        encode(value, np.dtype(dtype))


@pytest.mark.fake(devices=2)
def test_mismatched_copies_are_refused():
    rig = Rig()
    buffer = rig.device.alloc(4, np.float32)
    with pytest.raises(TypeError, match="float64 into float32"):
        buffer.copy_from_host(np.zeros(4), rig.stream)
    with pytest.raises(ValueError, match=r"shape \(3,\) into \(4,\)"):
        buffer.copy_from_host(np.zeros(3, np.float32), rig.stream)
    with pytest.raises(ValueError, match=r"shape \(3,\) into \(1,\)"):
        buffer[:1].copy_from_device(buffer[1:], rig.stream)
    with pytest.raises(ValueError, match="overlap"):
        buffer[:3].copy_from_device(buffer[1:], rig.stream)
    with pytest.raises(ValueError, match="on GPU 0, and the stream on GPU 1"):
        buffer.copy_to_host(Rig(ordinal=1).stream)
    with pytest.raises(TypeError, match="cannot be copied"):
        copy.copy(buffer)


@pytest.mark.fake
def test_a_read_only_slice_and_its_views_refuse_every_write():
    rig = Rig()
    buffer, other = rig.upload([1, 2]), rig.upload([3, 4])
    for view in (buffer.readonly(), buffer.readonly()[:].reshape(2)):
        with pytest.raises(TypeError, match="read-only"):
            view.fill(0, rig.stream)
        with pytest.raises(TypeError, match="read-only"):
            view.copy_from_host(np.array([0, 0]), rig.stream)
        with pytest.raises(TypeError, match="read-only"):
            view.copy_from_device(other, rig.stream)
        assert rig.read(view) == [1, 2]


@pytest.mark.fake
def test_a_host_copy_is_over_when_it_returns():
    Rig().upload([1]).close()
    calls = Log.so_far().calls
    assert calls[calls.index("cuMemcpyHtoDAsync") + 1] == "cuStreamSynchronize"


@pytest.mark.fake
def test_memory_lives_as_long_as_its_last_view():
    rig = Rig()
    view = rig.upload([1, 2, 3], np.int32)[1:]
    assert (rig.read(view), rig.used_bytes()) == ([2, 3], 12)
    del view
    assert rig.used_bytes() == 0


@pytest.mark.fake
def test_closing_an_owner_closes_its_views_and_closing_a_view_does_not():
    rig = Rig()
    owner = rig.upload([1, 2])
    first, second = owner[0], owner[1]
    first.close()
    assert rig.read(second) == 2
    owner.close()
    owner.close()
    assert rig.used_bytes() == 0
    for closed in (owner, first, second, owner[:1]):
        with pytest.raises(ValueError, match="was closed"):
            rig.read(closed)


@pytest.mark.fake(launch_delay_ms=300)
def test_closing_waits_for_a_launch_that_another_thread_is_making(cubins):
    rig = Rig(cubins)
    counter = rig.upload([0], np.int32)
    thread = threading.Thread(target=rig.launch, args=("add_1", counter))
    thread.start()
    time.sleep(0.1)
    assert Log.so_far().kernels == []  # so the launch is under way, without the GIL
    counter.close()
    thread.join()
    watched = ["cuLaunchKernel", "cuCtxSynchronize", "cuMemFree"]
    assert [call for call in Log.so_far().calls if call in watched] == watched


def test_objects_still_alive_at_exit_are_left_to_the_driver(fake_driver):
    run = fake_driver.run(
        "from foxhunt_rt.runtime import Device\n"
        "buffer, stream = Device().alloc(1, 'f4'), Device().stream()"
    )
    assert run.log.calls[-1] == "cuStreamCreate"
