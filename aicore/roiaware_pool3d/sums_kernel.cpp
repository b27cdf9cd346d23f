// The middle launches of roiaware_pool3d's gradient. Nothing is saved from the forward call, so the
// first goes through the RoIs again and finds each voxel's routes. The second follows them.
#include "pooling.h"
#include "spread.h"

namespace ms_ops {

template <typename Tiling>
__aicore__ inline void FindRoutes(const Tiling& t, const PoolingInputs& in, GM_ADDR frames,
                                  GM_ADDR routes) {
  const int64_t width = t.average ? kTallyItems : t.channels;
  const VoxelMatrix matrix = {t.average ? kTallies : kWinners,
                              Gm(routes, t.rois * t.voxels * width, kInt32), width};
  const Gm all_frames(frames, t.rois * kFrameItems, kFloat32);
  Dma dma;
  Pooling<kWinners | kTallies> pooling(dma, t, in);
  if (t.units > 0) pooling.Make(&matrix, 1, &all_frames);
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d_routes(
    GM_ADDR rois, GM_ADDR pts, GM_ADDR pts_feature, GM_ADDR members, GM_ADDR box_counts,
    GM_ADDR frames, GM_ADDR routes, GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::FindRoutes(t, {rois, pts, pts_feature, members, box_counts, workspace}, frames, routes);
}

extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d_spread(GM_ADDR pts, GM_ADDR members,
                                                                    GM_ADDR frames, GM_ADDR routes,
                                                                    GM_ADDR grad, GM_ADDR sums,
                                                                    GM_ADDR workspace,
                                                                    GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::Spread(t, {pts, members, frames, routes, grad, sums});
}

// Only stored graphs launch this. It is both in one launch, and so runs on one core.
extern "C" __global__ __aicore__ void ms_ops_roiaware_pool3d_sums(
    GM_ADDR rois, GM_ADDR pts, GM_ADDR pts_feature, GM_ADDR members, GM_ADDR box_counts,
    GM_ADDR grad, GM_ADDR sums, GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  GM_ADDR frames = workspace + t.frames_offset;
  GM_ADDR routes = workspace + t.routes_offset;
  ms_ops::FindRoutes(t, {rois, pts, pts_feature, members, box_counts, workspace}, frames, routes);
  AscendC::PipeBarrier<PIPE_ALL>();
  ms_ops::Spread(t, {pts, members, frames, routes, grad, sums});
}
