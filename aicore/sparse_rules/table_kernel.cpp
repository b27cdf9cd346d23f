// site_table: transposes the rows that site_search has found, and leaves out their padding. A unit
// is a tile of sites and one of offsets.
#include "../common/kernel.h"
#include "../common/transpose.h"
#include "limits.h"

extern "C" __global__ __aicore__ void ms_ops_site_table(GM_ADDR found, GM_ADDR table,
                                                        GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  Reader reader(dma, kRuleSites * kRuleOffsets * 4);
  Writer writer(dma, kRuleSites * kRuleOffsets * 4);

  const int64_t width = RoundUp(t.offsets, kSumLanes);
  const Gm source(found, t.sites * width, kInt32), target(table, t.offsets * t.sites, kInt32);
  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t index = unit;
    const Range offsets = NextAxis(index, t.offsets, t.offsets_tile);
    const Range sites = NextAxis(index, t.sites, t.sites_tile);
    const int64_t pitch = Least(width, kRuleOffsets), first = sites.begin * width + offsets.begin;
    const Runs rows = pitch == width ? Runs(first, sites.Size() * width)
                                     : Runs(first, offsets.Size(), sites.Size(), width, pitch);
    const UbRows loaded = {reader.Read(source, rows), pitch * 4};
    TransposeRows({writer.Begin(), kRuleSites * 4}, loaded, sites.Size(), offsets.Size(), 4, false);
    reader.Release();
    writer.Write(target, Runs(offsets.begin * t.sites + sites.begin, sites.Size(), offsets.Size(),
                              t.sites, kRuleSites));
  }
}
