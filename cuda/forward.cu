// From states to each member's Q-values and the next-bar softmax, without leaving the chip.
#include "early_start.cuh"
#include "forward.cuh"
#include "signature.cuh"

// How many slabs ahead its weights are read: the largest tile has registers for fewer.
template <int Tiles>
using ForwardWeights = WeightStream<(Tiles < 4 ? 4 : 2)>;

#define FORWARD_KERNEL(ROWS)                                                                      \
  extern "C" __global__ void __launch_bounds__(THREADS, 1) forward_##ROWS(                        \
      float* q,                         /* [rows, NUM_MEMBERS, actions] */                        \
      Nullable<float> next_bar_softmax, /* [rows, 2] */                                           \
      Nullable<bf16> tape,              /* see tape.cuh */                                        \
      Nullable<float> inverse_stds,     /* [the tape's rows, NUM_BLOCKS + 1], with the tape */    \
      const float* states,              /* [rows, STATE_DIM] */                                   \
      const bf16* matrices, const float* vectors, int rows, int actions) {                        \
    constexpr int Tiles = ROWS / TILE_ROWS;                                                       \
    wait_for_previous();                                                                          \
    auto& shared = Workspace<Tiles>::open(vectors);                                               \
    ForwardWeights<Tiles> weights(matrices, FORWARD_INPUT);                                       \
    const auto band = load_states<Tiles>(states, warp() % STATE_BANDS, first_row<Tiles>(), rows); \
    shared.wait();                                                                                \
    write_q(q, band, shared, weights, matrices, Tape<Tiles>(tape), inverse_stds, rows, actions,   \
            !next_bar_softmax);                                                                   \
    if (next_bar_softmax) write_softmax(next_bar_softmax, shared, weights, matrices, rows);       \
  }                                                                                               \
  EXPORT_KERNEL(forward_##ROWS)

FORWARD_KERNEL(16);
FORWARD_KERNEL(32);
FORWARD_KERNEL(64);
