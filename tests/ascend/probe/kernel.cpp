// Gives the cosine and sine of each angle, and each int64 as int32.
#include "../../../aicore/common/kernel.h"

#include "../../../aicore/common/angle.h"

extern "C" __global__ __aicore__ void ms_ops_probe(GM_ADDR angles, GM_ADDR wide, GM_ADDR rotations,
                                                   GM_ADDR narrowed, GM_ADDR workspace,
                                                   GM_ADDR tiling) {
  using namespace ms_ops;
  GET_TILING_DATA(t, tiling);
  const int64_t room = RoundUp(t.count, kLanes);
  Dma dma;
  Reader reader(dma, 8 * room);
  Writer writer(dma, 8 * room);
  const LocalTensor<float> in = Allocate<float>(room);
  const LocalTensor<float> out = Allocate<float>(2 * room);

  reader.Floats(in, Gm(angles, t.count, kFloat32), Runs(0, t.count));
  Sync<HardEvent::V_S>();
  for (int64_t i = 0; i < t.count; ++i) {
    const Rotation rotation = RotationOf(in.GetValue(i));
    out.SetValue(2 * i, rotation.cos);
    out.SetValue(2 * i + 1, rotation.sin);
  }
  Sync<HardEvent::S_V>();
  writer.Floats(Gm(rotations, 2 * t.count, kFloat32), Runs(0, 2 * t.count), out);

  const LocalTensor<uint8_t> raw = reader.Read(Gm(wide, t.count, kInt64), Runs(0, t.count));
  NarrowIndices(As<int32_t>(in), raw, kInt64, As<int32_t>(out), t.count);
  reader.Release();
  writer.Items(Gm(narrowed, t.count, kInt32), Runs(0, t.count), in);
}
