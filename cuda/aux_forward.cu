// The aux trunk and every head on a batch, and each sample's cross-entropy.
#include "aux_layers.cuh"
#include "early_start.cuh"
#include "outputs.cuh"
#include "signature.cuh"

constexpr int DEPTH = 2;

// The plan's parameters as one more band of inputs. A head that does not read them has zeros there.
template <int Tiles>
__device__ Operand<Tiles> load_plan_params(const float* states, int rows) {
  Band<Tiles> plan;
  plan.each([&](float& x, int i, int c) {
    const int row = row_in_grid<Tiles>(i);
    if (row < rows && lane_in_quad() == 0 && c < PLAN_PARAMS_DIM)
      x = states[int64_t{row} * STATE_DIM + PLAN_ISV_START + c];
  });
  return Operand<Tiles>(plan);
}

// Two warps work out each head's hidden units; then warp h finishes head h.
template <int Tiles>
__device__ void aux_heads_forward(float* softmax, float* losses, Workspace<Tiles>& shared,
                                  WeightStream<DEPTH>& weights, const Tape<Tiles>& tape,
                                  const Operand<Tiles>& plan_params, const int8_t* labels,
                                  const bf16* matrices, int rows) {
  if (warp() < AUX_WARPS) {
    Weights plan_weights;
    plan_weights.load(find_patch(matrices, FORWARD_PLAN));
    auto hidden = linear(shared.activations[0], weights, shared.columns(VECTOR_AUX_HIDDEN), true);
    multiply<PATCH_UNITS>(hidden, plan_params, plan_weights.units);
    shared.activations[1].put(tape.record(TAPE_AUX_HIDDEN + warp(), relu(hidden)));
  }
  __syncthreads();

  const int head = warp();
  if (head >= NUM_AUX_HEADS) return;
  log_softmax(LastLayer(matrices, head).logits(shared), AUX_CLASSES[head])
      .each([&](float log_p, int i, int c) {
        const int row = row_in_grid<Tiles>(i), sample = head * rows + row;
        if (row >= rows) return;
        softmax[sample * MAX_CLASSES + narrow_output(c)] = expf(log_p);
        if (labels[sample] == narrow_output(c)) losses[sample] = -log_p;
      });
}

__device__ void count_labels(int* valid_count, const int8_t* labels, int head, int rows) {
  int count = 0;
#pragma unroll 4
  for (int row = threadIdx.x; row < rows; row += THREADS)
    count += labels[head * rows + row] != MASKED;
  count = block_sum(count);
  if (threadIdx.x == 0) valid_count[head] = count;
}

// After the blocks of rows comes one for each head.
template <int Tiles>
__device__ void aux_forward(float* softmax, float* losses, int* valid_count, bf16* activations,
                            const float* states, const int8_t* labels, const bf16* matrices,
                            const float* vectors, int rows) {
  wait_for_previous();
  if (first_row<Tiles>() >= rows)
    return count_labels(valid_count, labels, gridDim.x - 1 - blockIdx.x, rows);
  auto& shared = Workspace<Tiles>::open(vectors);
  const Tape<Tiles> tape(activations);
  shared.activations[0].put(tape.load(TAPE_Z + warp()));
  const Operand<Tiles> plan_params = load_plan_params<Tiles>(states, rows);
  WeightStream<DEPTH> weights(matrices, FORWARD_AUX_TRUNK);
  if (warp() == 0) tape.save(TAPE_PLAN, plan_params);
  shared.wait();

  aux_trunk_forward(shared, weights, tape, AUX_WARPS);
  aux_heads_forward(softmax, losses, shared, weights, tape, plan_params, labels, matrices, rows);
}

#define AUX_FORWARD_KERNEL(ROWS)                                                                \
  extern "C" __global__ void __launch_bounds__(THREADS, AUX_RESIDENTS) aux_forward_##ROWS(      \
      float* softmax,       /* [NUM_AUX_HEADS, rows, MAX_CLASSES] */                            \
      float* losses,        /* [NUM_AUX_HEADS, rows], written where the label is valid */       \
      int* valid_count,     /* [NUM_AUX_HEADS] */                                               \
      bf16* tape,           /* see tape.cuh */                                                  \
      const float* states,  /* [rows, STATE_DIM] */                                             \
      const int8_t* labels, /* [NUM_AUX_HEADS, rows] */                                         \
      const bf16* matrices, const float* vectors, int rows) {                                   \
    aux_forward<ROWS / TILE_ROWS>(softmax, losses, valid_count, tape, states, labels, matrices, \
                                  vectors, rows);                                               \
  }                                                                                             \
  EXPORT_KERNEL(aux_forward_##ROWS)

AUX_FORWARD_KERNEL(16);
AUX_FORWARD_KERNEL(32);
