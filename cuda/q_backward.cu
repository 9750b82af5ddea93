// From the gradient of the Q-values back through the members and the encoder.
//
// Each layer's output gradient goes on the tape, for weight_gradients. The gate's and the norms'
// gradients are summed here, a partial for each tile, so that the size of a block changes no bit.
#include "early_start.cuh"
#include "layers.cuh"
#include "signature.cuh"

constexpr int DEPTH = 4;

template <int Tiles>
using Shared = Workspace<Tiles, MEMBER_BANDS>;

// Writes each tile's sums of `term(i, c)` down this warp's columns. At each exchange a lane hands
// over half of the columns that it has left, so that quad g ends with column g.
template <int Tiles, class Term>
__device__ void write_column_sums(float* vector, Term term) {
#pragma unroll
  for (int tile = 0; tile < Tiles; ++tile) {
    float sums[LANE_COLUMNS];
#pragma unroll
    for (int c = 0; c < LANE_COLUMNS; ++c)
      sums[c] = __fadd_rn(term(2 * tile, c), term(2 * tile + 1, c));
#pragma unroll
    for (int half = LANE_COLUMNS / 2; half > 0; half /= 2)
#pragma unroll
      for (int c = 0; c < LANE_COLUMNS / 2; ++c) {
        if (c >= half) continue;
        const bool upper = quad() & half;
        const float kept = upper ? sums[c + half] : sums[c],
                    given = upper ? sums[c] : sums[c + half];
        sums[c] = kept + __shfl_xor_sync(ALL_LANES, given, 4 * half);
      }
    vector[tile * ELEMENTWISE_FLOATS + first_column() + quad()] = sums[0];
  }
}

// What the forward pass kept of a LayerNorm. Made a product ahead of its use, to hide the loads.
template <int Tiles>
struct SavedNorm {
  int norm;
  Operand<Tiles> unit;
  float inverse_std[2 * Tiles];

  __device__ SavedNorm(int norm, const Tape<Tiles>& tape, const float* inverse_stds)
      : norm(norm), unit(tape.load(TAPE_UNIT + norm * WARPS + warp())) {
#pragma unroll
    for (int i = 0; i < 2 * Tiles; ++i)
      inverse_std[i] = inverse_stds[row_in_grid<Tiles>(i) * (NUM_BLOCKS + 1) + norm];
  }

  // Adds the gradient of the norm's input to `dh`.
  __device__ void backward(Band<Tiles>& dh, Band<Tiles> dy, Shared<Tiles>& shared,
                           float* partials) const {
    const int offset = VECTOR_NORMS + 2 * norm * HIDDEN_DIM;
    write_column_sums<Tiles>(partials + offset,
                             [&](int i, int c) { return dy.at[i][c] * unit.value(i, c); });
    write_column_sums<Tiles>(partials + offset + HIDDEN_DIM,
                             [&](int i, int c) { return dy.at[i][c]; });

    const Columns weight = shared.columns(offset);
    Fragment<Tiles, 2> means;
    dy.each([&](float& d, int i, int c) {
      d *= weight.at[c];
      means.at[i][0] += d;
      means.at[i][1] += d * unit.value(i, c);
    });
    shared.average_rows(means);
    dh.each([&](float& d, int i, int c) {
      d += (dy.at[i][c] - means.at[i][0] - unit.value(i, c) * means.at[i][1]) * inverse_std[i];
    });
  }
};

// The gradient of this warp's member's advantages and value.
template <int Tiles>
__device__ Narrow<Tiles> dueling_backward(const float* d_q, int rows, int actions) {
  Narrow<Tiles> d;
  d.each([&](float& x, int i, int c) {
    if (const int row = row_in_grid<Tiles>(i); row < rows && narrow_output(c) < actions)
      x = d_q[(row * NUM_MEMBERS + warp()) * actions + narrow_output(c)];
  });
  float d_value[2 * Tiles];
#pragma unroll
  for (int i = 0; i < 2 * Tiles; ++i) d_value[i] = quad_sum(d.at[i][0] + d.at[i][1]);
  d.each([&](float& x, int i, int c) {
    if (narrow_output(c) < actions) x -= d_value[i] / actions;
    if (narrow_output(c) == VALUE_OUTPUT) x = d_value[i];
  });
  return d;
}

// Puts the gradient of all members' hidden units in the four activations.
template <int Tiles>
__device__ void members_backward(Shared<Tiles>& shared, const Tape<Tiles>& tape,
                                 const bf16* matrices, const float* d_q, int rows, int actions) {
  Operand<Tiles> hidden[MEMBER_BANDS];
  uint4 fc2[MEMBER_BANDS];
#pragma unroll
  for (int round = 0; round < MEMBER_BANDS; ++round) {
    hidden[round] = tape.template load<true>(TAPE_Q_HIDDEN + warp() * MEMBER_BANDS + round);
    fc2[round] = load_weights(find_patch(matrices, BACKWARD_Q_OUT + round));
  }
  wait_for_previous();  // which is td_loss: all that was read so far comes from the kernels before
  const Narrow<Tiles> d_streams = dueling_backward<Tiles>(d_q, rows, actions);
  tape.save(TAPE_D_Q_OUT, warp(), d_streams);
#pragma unroll
  for (int round = 0; round < MEMBER_BANDS; ++round) {
    const auto d_hidden = relu_backward(multiply_back(d_streams, fc2[round]), hidden[round]);
    const int band = TAPE_D_Q_HIDDEN + warp() * MEMBER_BANDS + round;
    shared.activations[round].put(tape.record(band, d_hidden));
  }
}

template <int Tiles>
__device__ void q_backward(bf16* activations, float* elementwise_partials,
                           const float* inverse_stds, const float* d_q, const float* states,
                           const bf16* matrices, const float* vectors, int rows, int actions) {
  auto& shared = Shared<Tiles>::open(vectors, ELEMENTWISE_FLOATS);
  const Tape<Tiles> tape(activations);
  float* const partials = elementwise_partials + blockIdx.x * Tiles * ELEMENTWISE_FLOATS;
  WeightStream<DEPTH> weights(matrices, BACKWARD_Q_HIDDEN);
  members_backward(shared, tape, matrices, d_q, rows, actions);
  shared.wait();

  Band<Tiles> dz, dh;
  const SavedNorm<Tiles> last_norm(NUM_BLOCKS, tape, inverse_stds);
#pragma unroll 1
  for (const Activation<Tiles>& d_hidden : shared.activations) weights.apply(dz, d_hidden);
  last_norm.backward(dh, dz, shared, partials);

  Activation<Tiles>& d_output = shared.activations[0];
  Activation<Tiles>& d_hidden = shared.activations[1];
#pragma unroll 1
  for (int block = NUM_BLOCKS - 1; block >= 0; --block) {
    const int band = block * WARPS + warp();
    const Operand<Tiles> hidden = tape.load(TAPE_HIDDEN + band);
    d_output.publish(tape.record(TAPE_D_BLOCK + band, dh));
    d_hidden.publish(
        tape.record(TAPE_D_HIDDEN + band, relu_backward(linear(d_output, weights), hidden)));
    const SavedNorm<Tiles> norm(block, tape, inverse_stds);
    norm.backward(dh, linear(d_hidden, weights), shared, partials);
  }

  d_output.publish(tape.record(TAPE_D_INPUT + warp(), dh));
  if (warp() >= STATE_BANDS) return;
  const Band<Tiles> state = load_states<Tiles>(states, warp(), first_row<Tiles>(), rows);
  const Band<Tiles> d_gated = linear(d_output, weights, {}, true);
  write_column_sums<Tiles>(partials + VECTOR_GATE,
                           [&](int i, int c) { return d_gated.at[i][c] * state.at[i][c]; });
}

#define Q_BACKWARD_KERNEL(ROWS)                                                                   \
  extern "C" __global__ void __launch_bounds__(THREADS, 1)                                        \
      q_backward_##ROWS(bf16* tape,                  /* see tape.cuh */                           \
                        float* elementwise_partials, /* [the tape's tiles, ELEMENTWISE_FLOATS] */ \
                        const float* inverse_stds,   /* [the tape's rows, NUM_BLOCKS + 1] */      \
                        const float* d_q,            /* [rows, NUM_MEMBERS, actions] */           \
                        const float* states,         /* [rows, STATE_DIM] */                      \
                        const bf16* matrices, const float* vectors, int rows, int actions) {      \
    q_backward<ROWS / TILE_ROWS>(tape, elementwise_partials, inverse_stds, d_q, states, matrices, \
                                 vectors, rows, actions);                                         \
  }                                                                                               \
  EXPORT_KERNEL(q_backward_##ROWS)

Q_BACKWARD_KERNEL(16);
Q_BACKWARD_KERNEL(32);
