// A block's rows, from states to each member's Q-values and the next-bar softmax, on the chip.
#pragma once

#include "aux_layers.cuh"
#include "outputs.cuh"

// LayerNorm number `norm` of the residual stream.
template <int Tiles>
__device__ Band<Tiles> layer_norm(Band<Tiles> h, int norm, Workspace<Tiles>& shared,
                                  const Tape<Tiles>& tape, float* inverse_stds) {
  Fragment<Tiles, 2> moments = moment_sums(h);
  shared.average_rows(moments);
  const Normaliser<Tiles> normaliser(moments);
  if (tape && first_column() == 0) normaliser.save(inverse_stds, norm, first_row<Tiles>());
  const Band<Tiles> unit = normaliser.apply(h);
  tape.record(TAPE_UNIT + norm * WARPS + warp(), unit);
  const int weight = VECTOR_NORMS + 2 * norm * HIDDEN_DIM;
  return scale_and_shift(unit, shared.columns(weight), shared.columns(weight + HIDDEN_DIM));
}

// Leaves z in the first activation. The residual stream stays in registers, in float32.
template <int Tiles, int Depth>
__device__ void encode(Band<Tiles> states, Workspace<Tiles>& shared, WeightStream<Depth>& weights,
                       const Tape<Tiles>& tape, float* inverse_stds) {
  auto& [normed, hidden] = shared.activations;
  if (warp() < STATE_BANDS) {
    const Columns gate = shared.columns(VECTOR_GATE);
    states.each([&](float& x, int, int c) { x *= gate.at[c]; });
    hidden.put(tape.record(TAPE_GATED + warp(), states));
  }
  sync_warps();
  Band<Tiles> h = linear<STATE_BANDS>(hidden, weights, shared.columns(VECTOR_INPUT));

  static_assert(TAPE_Z == TAPE_NORMED + NUM_BLOCKS * WARPS, "z is one more normed activation");
#pragma unroll 1  // a block runs this code once, so every further copy is a miss in the cache
  for (int block = 0;; ++block) {
    const int band = block * WARPS + warp(), biases = VECTOR_BLOCKS + 2 * block * HIDDEN_DIM;
    normed.publish(
        tape.record(TAPE_NORMED + band, layer_norm(h, block, shared, tape, inverse_stds)));
    if (block == NUM_BLOCKS) return;
    hidden.publish(
        tape.record(TAPE_HIDDEN + band, relu(linear(normed, weights, shared.columns(biases)))));
    add_bias(h, shared.columns(biases + HIDDEN_DIM));
    weights.apply(h, hidden);
  }
}

// Warp m runs member m. Each band of its hidden units goes from one product straight into the next.
template <int Tiles, int Depth>
__device__ Narrow<Tiles> member_streams(const Workspace<Tiles>& shared,
                                        WeightStream<Depth>& weights, const bf16* matrices,
                                        const Tape<Tiles>& tape, bool is_last) {
  auto streams = narrow_bias<Tiles>(shared.vectors + VECTOR_Q_OUT + warp() * NARROW);
#pragma unroll 1
  for (int round = 0; round < MEMBER_BANDS; ++round) {
    const int band = warp() * MEMBER_BANDS + round;
    const uint4 fc2 = load_weights(find_patch(matrices, FORWARD_Q_OUT + round));
    const Columns bias(shared.vectors + VECTOR_Q_HIDDEN + first_column(band));
    const auto hidden =
        relu(linear(shared.activations[0], weights, bias, is_last && round == MEMBER_BANDS - 1));
    multiply<1>(streams, tape.record(TAPE_Q_HIDDEN + band, hidden), &fc2);
  }
  return streams;
}

template <int Tiles, int Depth>
__device__ void write_softmax(float* softmax, Workspace<Tiles>& shared,
                              WeightStream<Depth>& weights, const bf16* matrices, int rows) {
  aux_trunk_forward(shared, weights, Tape<Tiles>(nullptr), HEAD_BANDS);
  auto& [h_s2_aux, hidden] = shared.activations;
  const LastLayer last(matrices, NEXT_BAR_HEAD);
  if (warp() < HEAD_BANDS)
    hidden.put(
        Operand<Tiles>(relu(linear(h_s2_aux, weights, shared.columns(VECTOR_AUX_HIDDEN), true))));
  sync_warps();
  if (warp() == 0) write_next_bar(softmax, last.logits(shared), first_row<Tiles>(), rows);
}

// Once the workspace's vectors have come. Unless it `is_last`, `write_softmax` is to follow.
template <int Tiles, int Depth>
__device__ void write_q(float* q, const Band<Tiles>& states, Workspace<Tiles>& shared,
                        WeightStream<Depth>& weights, const bf16* matrices, const Tape<Tiles>& tape,
                        float* inverse_stds, int rows, int actions, bool is_last) {
  encode(states, shared, weights, tape, inverse_stds);
  write_dueling(q, member_streams(shared, weights, matrices, tape, is_last), warp(),
                first_row<Tiles>(), rows, actions);
}
