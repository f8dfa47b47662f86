#include "operations.cuh"

namespace topk {
namespace {

// A warp a selection.
__global__ void cumulative_kernel(const __grid_constant__ topk_cumulative_task task) {
  take_turn();
  for (int64_t selection = thread_in_grid() / TOPK_WARP_LANES; selection < task.selections;
       selection += threads_in_grid() / TOPK_WARP_LANES)
    topk_cumulate(&task, selection);
}

} // namespace

topk_status cumulate(topk_context *context, const topk_cumulative_task *task) {
  Grid grid = stepping_grid(task->selections * TOPK_WARP_LANES);
  grid.takes_turn = true;
  return launch(context, cumulative_kernel, grid, *task);
}

} // namespace topk
