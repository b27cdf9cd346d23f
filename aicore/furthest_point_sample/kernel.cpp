// furthest_point_sample, dense or stacked: sampler.h over squared distances.
#include "../common/scans.h"
#include "squared_distance.h"

extern "C" __global__ __aicore__ void ms_ops_furthest_point_sample(GM_ADDR points_xyz,
                                                                   GM_ADDR indices,
                                                                   GM_ADDR workspace,
                                                                   GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  FurthestSampler<decltype(t), SquaredDistance>(dma, t, points_xyz, indices, workspace).Process();
}

// A unit of work is a scan. One that is empty gives the nearest row that there is.
extern "C" __global__ __aicore__ void ms_ops_stack_farthest_point_sample(
    GM_ADDR xyz, GM_ADDR xyz_batch_cnt, GM_ADDR indices, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  FurthestSampler<decltype(t), SquaredDistance> sampler(dma, t, xyz, indices, workspace);
  ScanRows scans(xyz_batch_cnt, t.counts_type, t.points);
  const Range share = ShareOf(t.units);
  Range output = {0, 0};
  for (int64_t scan = 0; scan < share.end; ++scan) {
    const Range rows = scans.Next();
    output = {output.end, output.end + (t.per_scan ? t.npoint[scan] : t.picks)};
    if (scan < share.begin) continue;
    sampler.Sample(rows, rows.Size(), output, Least(rows.begin, t.points - 1));
  }
}
