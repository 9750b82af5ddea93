import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from foxhunt_rt.runtime import LaunchConfig, bfloat16
from support.fake_driver import Log
from support.runtime_rig import PAIR, Rig

# For the kernel `scalars`: a value at the edge of each type, and how C++ lays it out.
SCALARS = {
    "flag": (True, "?"),
    "i64": (-(2**63), "q"),
    "i32": (np.int64(-2), "i"),
    "f64": (0.1, "d"),
    "u32": (2**32 - 1, "I"),
    "f32": (3, "f"),
    "u64": (2**64 - 1, "Q"),
}


def launch_scalars(rig, **changes):
    out = rig.device.alloc(len(SCALARS), np.uint64)
    values = {name: value for name, (value, _) in SCALARS.items()} | changes
    rig.launch("scalars", *values.values(), out)
    return out


@pytest.mark.fake
def test_scalars_are_packed_as_declared_whatever_their_python_type(cubins):
    launch_scalars(Rig(cubins))
    (launch,) = Log.so_far().launches
    assert launch.arguments[:-1] == [struct.pack(code, value) for value, code in SCALARS.values()]


@pytest.mark.gpu
def test_scalars_reach_the_kernel_bit_for_bit(cubins):
    rig = Rig(cubins)
    expected = [1, 2**63, 2**64 - 2, 0x3FB999999999999A, 2**32 - 1, 0x40400000, 2**64 - 1]
    assert rig.read(launch_scalars(rig)) == expected


@pytest.mark.fake
def test_a_scalar_of_the_wrong_type_or_range_is_refused_by_name(cubins):
    rig = Rig(cubins)
    wrong = {
        TypeError: [
            ("flag", 1),
            ("i32", 1.0),
            ("i32", True),
            ("i64", None),
            ("u64", rig.upload([1])),
            ("f32", "1"),
            ("f64", False),
        ],
        OverflowError: [
            ("i32", 2**31),
            ("i32", -(2**31) - 1),
            ("u32", -1),
            ("u32", np.uint64(2**32)),
            ("i64", 2**63),
            ("u64", 2**64),
            ("f32", 1e39),
        ],
    }
    for error, cases in wrong.items():
        for name, value in cases:
            with pytest.raises(error, match=f"parameter '{name}' of kernel scalars"):
                launch_scalars(rig, **{name: value})
    assert Log.so_far().kernels == []
    launch_scalars(rig, f32=-np.inf, f64=np.float32("nan"), flag=np.False_)


@pytest.mark.fake(devices=2)
def test_a_wrong_pointer_or_count_is_refused_by_name(cubins):
    rig, other = Rig(cubins), Rig(ordinal=1)
    good, closed = (rig.device.alloc(1, np.float32) for _ in range(2))
    closed.close()
    for out, error, reason in [
        (None, TypeError, "is not Nullable"),
        (np.zeros(1, np.float32), TypeError, "takes a DeviceSlice of float32, not ndarray"),
        (rig.device.alloc(1, np.int32), TypeError, "points to float32, not int32"),
        (good.readonly(), TypeError, "is written to"),
        (closed, ValueError, "was closed"),
        (other.device.alloc(1, np.float32), ValueError, "is on GPU 1"),
    ]:
        with pytest.raises(error, match=f"parameter 'out' of kernel affine {reason}"):
            rig.launch("affine", out, good, None, 1.0, 1)
    for args in ((good, good, None, 1.0), (good, good, None, 1.0, 1, 1)):
        with pytest.raises(TypeError, match=r"affine\(out, in, bias, gain, count\)> takes 5"):
            rig.launch("affine", *args)
    with pytest.raises(ValueError, match="kernel nothing is on GPU 0, and the stream on GPU 1"):
        rig.launch("nothing", stream=other.stream)
    assert Log.so_far().kernels == []


@pytest.mark.fake
def test_a_struct_must_match_in_name_and_size_and_bfloat16_is_not_uint16(cubins):
    rig = Rig(cubins)

    def weigh(*dtypes):
        rig.launch("weigh", *(rig.device.alloc(1, dtype) for dtype in (*dtypes, np.int8)))

    fields = [("weight", "f8"), ("count", "i4")]
    for impostor in (
        np.dtype(fields, align=True),
        np.dtype(fields, align=True, metadata={"name": "Other"}),
        np.dtype(fields, metadata={"name": "Pair"}),
    ):
        with pytest.raises(TypeError, match=r"'pairs'.*points to Pair \(16 bytes\)"):
            weigh(impostor, bfloat16)
    with pytest.raises(TypeError, match=r"'weights'.*__nv_bfloat16.*not uint16"):
        weigh(PAIR, np.uint16)
    weigh(PAIR, bfloat16)
    assert Log.so_far().kernels == ["weigh"]


@pytest.mark.fake
def test_the_driver_gets_the_config_the_views_addresses_and_null(cubins):
    rig = Rig(cubins)
    rows = rig.device.alloc((2, 10), np.float32)
    config = LaunchConfig((2, 3), (4, 5, 6), shared_bytes=64)
    rig.launch("affine", rows[1], rows[0].readonly(), None, 1.0, 10, config=config)
    (launch,) = Log.so_far().launches
    out, source, bias = (int.from_bytes(argument, "little") for argument in launch.arguments[:3])
    assert launch[:4] == ("affine", (2, 3, 1), (4, 5, 6), 64)
    assert (out - source, bias) == (40, 0)


@pytest.mark.fake
def test_an_early_start_reaches_the_driver_with_the_same_config(cubins):
    rig = Rig(cubins)
    config = LaunchConfig((2, 3), (4, 5, 6), shared_bytes=64, early_start=True)
    rig.launch("add_1", rig.upload([0], np.int32), config=config)
    log = Log.so_far()
    assert "cuLaunchKernelEx" in log.calls
    assert log.launches[0][:4] == ("add_1", (2, 3, 1), (4, 5, 6), 64)


@pytest.mark.fake(capability=89)
def test_an_early_start_is_refused_before_sm_90(cubins):
    rig = Rig(cubins)
    with pytest.raises(ValueError, match="only if built for sm_90 or later"):
        rig.launch("add_1", rig.upload([0], np.int32), config=LaunchConfig(1, 1, early_start=True))


@pytest.mark.fake(capability=89)
def test_a_config_may_reach_the_kernels_limits_and_no_further(cubins):
    rig = Rig(cubins)
    value, limit = rig.upload([0], np.int32), (99 - 1) * 1024
    rig.launch("through_shared", value, 1, config=LaunchConfig(1, 1, limit))
    rig.launch("add_1", value, config=LaunchConfig(1, 256))
    with pytest.raises(ValueError, match=f"through_shared can have {limit} bytes"):
        rig.launch("through_shared", value, 1, config=LaunchConfig(1, 1, limit + 1))
    with pytest.raises(ValueError, match="add_1 allows 256 threads a block, not 258"):
        rig.launch("add_1", value, config=LaunchConfig(1, (129, 2)))


@pytest.mark.parametrize(
    "args",
    [(0, 1), (1, 0), (2**31, 1), ((1, 65536), 1), (1, (32, 33)), ((1,) * 4, 1), (1, 1, -1)],
)
def test_a_config_that_no_card_accepts_is_refused(args):
    with pytest.raises(ValueError, match=r"grid|block|shared_bytes"):
        LaunchConfig(*args)


@pytest.mark.gpu
def test_a_kernel_computes_on_views_with_and_without_its_optional_pointer(cubins):
    rig = Rig(cubins)
    x = np.arange(1000, dtype=np.float32)
    rows = rig.upload([x, x, x, x])
    config = LaunchConfig(4, 256)
    rig.launch("affine", rows[1], rows[0].readonly(), None, 2.0, 1000, config=config)
    rig.launch("affine", rows[2], rows[0], rows[1], 3.0, 1000, config=config)
    assert rig.read(rows) == np.array([x, 2 * x, 5 * x, x]).tolist()


@pytest.mark.gpu
def test_structs_and_bfloat16_mean_the_same_to_numpy_and_the_kernel(cubins):
    rig = Rig(cubins)
    pairs, weights = rig.device.alloc(2, PAIR), rig.device.alloc(2, bfloat16)
    weights.fill(-1.5, rig.stream)
    rig.launch("weigh", pairs, weights, rig.upload([-3, 4], np.int8), config=LaunchConfig(1, 2))
    assert rig.read(pairs) == [(-1.5, -3), (-1.5, 4)]


@pytest.mark.gpu
def test_shared_memory_above_48_kibibytes_needs_no_opt_in(cubins):
    rig = Rig(cubins)
    value, size = rig.upload([41], np.int32), 96 * 1024
    rig.launch("through_shared", value, size // 4, config=LaunchConfig(1, 1, size))
    assert rig.read(value) == [42]


@pytest.mark.gpu
def test_eight_threads_load_capture_launch_and_free_at_once(cubins):
    def count_to(total):
        rig = Rig(cubins)
        counter = rig.upload([0], np.int32)
        for _ in range(total):
            rig.stream.capture(lambda: rig.launch("add_1", counter)).launch(rig.stream)
            rig.launch("add_10", rig.upload([0], np.int32))  # freed with the launch still queued
        return rig.read(counter)[0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(count_to, range(20, 28))) == list(range(20, 28))
