// The forward pass of the aux trunk and heads, for rollouts and for learning.
#pragma once

#include "layers.cuh"

constexpr int AUX_WARPS = NUM_AUX_HEADS * HEAD_BANDS;

// The aux kernels are short, and mostly wait, so two blocks should share a processor. Only for
// sm_90 does the compiler fit them into half of the registers.
#if __CUDA_ARCH__ == 900
constexpr int AUX_RESIDENTS = 2;
#else
constexpr int AUX_RESIDENTS = 1;
#endif

// From z in the first activation to h_s2_aux in its place. The first `head_warps` warps go on to a
// head.
template <int Tiles, int Depth>
__device__ inline void aux_trunk_forward(Workspace<Tiles>& shared, WeightStream<Depth>& weights,
                                         const Tape<Tiles>& tape, int head_warps) {
  auto& [first, second] = shared.activations;
  const auto hidden = relu(linear(first, weights, shared.columns(VECTOR_AUX_TRUNK)));
  second.publish(tape.record(TAPE_TRUNK_HIDDEN + warp(), hidden));
  const auto h_s2_aux = relu(
      linear(second, weights, shared.columns(VECTOR_AUX_TRUNK + HIDDEN_DIM), warp() >= head_warps));
  first.publish(tape.record(TAPE_H_S2_AUX + warp(), h_s2_aux));
}

// One warp takes a head from its hidden bands, in the second activation, to its logits.
class LastLayer {
 public:
  __device__ LastLayer(const bf16* matrices, int head) : head_(head) {
#pragma unroll
    for (int k = 0; k < HEAD_BANDS; ++k)
      weights_[k] = load_weights(find_patch(matrices, FORWARD_AUX_OUT, head * HEAD_BANDS + k));
  }

  template <int Tiles>
  __device__ Narrow<Tiles> logits(const Workspace<Tiles>& shared) const {
    auto logits = narrow_bias<Tiles>(shared.vectors + VECTOR_AUX_OUT + head_ * NARROW);
#pragma unroll
    for (int k = 0; k < HEAD_BANDS; ++k)
      multiply<1>(logits, shared.activations[1][head_ * HEAD_BANDS + k], weights_ + k);
    return logits;
  }

 private:
  int head_;
  uint4 weights_[HEAD_BANDS];
};
