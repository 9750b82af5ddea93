"""Time an update on the CPU device, beside eager PyTorch in float32.

Both sides use the cores that they find. To compare them on fewer, run this under taskset.
"""

import argparse
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # which python -P leaves out

from child import Child, ChildFailed


def _microseconds(target: str) -> float:
    """In a process of its own, so that no side's idle threads spin beside the other's work."""
    with Child(target) as child:
        child.wait_until_ready()
        return child.measure()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print only JSON, in microseconds")
    options = parser.parse_args()
    try:
        ours = _microseconds("ours:cpu_update")
        pytorch = _microseconds("peers.torch_workloads:cpu_update")
    except ChildFailed as problem:
        sys.exit(f"{problem}: its traceback is above")

    if options.json:
        results = {
            "cpu_update": {"foxhunt_rt": round(ours), "peers": {"pytorch": round(pytorch)}},
        }
        print(json.dumps(results))
        return
    print(f"update    {ours / 1e3:.1f} ms, which is {ours / pytorch:.2f} times PyTorch's")
    print(f"PyTorch   {pytorch / 1e3:.1f} ms")


if __name__ == "__main__":
    main()
