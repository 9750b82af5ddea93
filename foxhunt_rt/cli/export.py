"""`foxhunt-rt export`."""

from importlib.util import find_spec
from pathlib import Path

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.cli.console import say
from foxhunt_rt.errors import InputError
from foxhunt_rt.files import written_whole


def run(agent: Path, out: Path) -> None:
    if not find_spec("onnx"):
        raise InputError(
            "export needs the onnx extra. Install it with `pip install onnx`, or "
            "`pip install '.[onnx]'` in a checkout."
        )
    from foxhunt_rt.agent.export import onnx_model

    checkpoint = Checkpoint.load(agent)
    _check(out, agent)
    with written_whole(out) as draft:
        draft.write_bytes(onnx_model(checkpoint).SerializeToString())
    positions = ", ".join(f"{position:g}" for position in checkpoint.config.positions)
    say(f"Saved {out}")
    say(f"Give it `states`. It answers `q`, for the positions {positions}, and `p_up`.")
    say("Its metadata has what you need to build a state, as docs/export.md describes.")


def _check(out: Path, agent: Path) -> None:
    """An earlier model may be replaced, but nothing else."""
    if out.exists() and out.samefile(agent):
        raise InputError(f"--out {out} is the agent itself. Name a new file, like agent.onnx.")
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Name a file, like {out / 'agent.onnx'}.")
    if out.suffix.lower() != ".onnx":
        raise InputError(f"--out must name a file that ends in .onnx, and {out} does not.")
    if not out.parent.is_dir():
        raise InputError(f"Cannot write {out}: there is no folder {out.parent}. Make it first.")
