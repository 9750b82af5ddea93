"""The GPU device: the launchers behind the `Ops` interface."""

from foxhunt_rt.ops.cuda import handles
from foxhunt_rt.ops.cuda.act_and_step import act_and_step
from foxhunt_rt.ops.cuda.adam import adam_and_pack
from foxhunt_rt.ops.cuda.aux_backward import aux_backward
from foxhunt_rt.ops.cuda.aux_forward import aux_forward
from foxhunt_rt.ops.cuda.backtest_step import backtest_step
from foxhunt_rt.ops.cuda.blend import blend
from foxhunt_rt.ops.cuda.bridge_copy import bridge_copy
from foxhunt_rt.ops.cuda.draw_noise import draw_noise
from foxhunt_rt.ops.cuda.forward import forward
from foxhunt_rt.ops.cuda.gather import backtest_state_gather, experience_state_gather
from foxhunt_rt.ops.cuda.look_up import look_up
from foxhunt_rt.ops.cuda.pack import pack
from foxhunt_rt.ops.cuda.q_backward import q_backward
from foxhunt_rt.ops.cuda.queue import Queue
from foxhunt_rt.ops.cuda.reduce import reduce
from foxhunt_rt.ops.cuda.sample import sample
from foxhunt_rt.ops.cuda.stepping import backtest, collect
from foxhunt_rt.ops.cuda.store import store
from foxhunt_rt.ops.cuda.td_loss import td_loss


class CudaOps(Queue):
    network = handles.network
    for_rows = handles.for_rows
    tape = handles.tape
    optimiser = handles.optimiser

    draw_noise = draw_noise
    pack = pack
    forward = forward
    experience_state_gather = experience_state_gather
    backtest_state_gather = backtest_state_gather
    look_up = look_up
    bridge_copy = bridge_copy
    act_and_step = act_and_step
    backtest_step = backtest_step
    collect = collect
    backtest = backtest
    store = store
    sample = sample
    td_loss = td_loss
    q_backward = q_backward
    aux_forward = aux_forward
    aux_backward = aux_backward
    reduce = reduce
    adam_and_pack = adam_and_pack
    blend = blend
