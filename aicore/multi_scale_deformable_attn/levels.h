// The levels of deformable attention. No host has seen them, so one that does not fit in the value
// counts as empty.
#pragma once

#include "../grid_sample/grid_patches.h"

namespace ms_ops {

struct Level {
  __aicore__ inline int64_t Pixels() const { return height * width; }
  __aicore__ inline PixelBox Whole() const { return {{{0, width}, {0, height}, {0, 1}}}; }

  int64_t height;
  int64_t width;
  int64_t start;
};

class Levels {
 public:
  template <typename Tiling>
  __aicore__ inline Levels(const Tiling& t, GM_ADDR shapes, GM_ADDR starts)
      : pixels_(t.pixels), shapes_(shapes, t.shapes_type), starts_(starts, t.starts_type) {}

  __aicore__ inline Level At(int64_t index) const {
    const Level level = {shapes_.At(2 * index), shapes_.At(2 * index + 1), starts_.At(index)};
    // Sides of at most `pixels_` keep the area from overflowing.
    const bool fits = Least(level.height, level.width) > 0 && level.start >= 0 &&
                      Most(level.height, level.width) <= pixels_ &&
                      level.Pixels() <= pixels_ - level.start;
    return fits ? level : Level{0, 0, 0};
  }

 private:
  int64_t pixels_;
  GmIntegers shapes_;
  GmIntegers starts_;
};

// How `GridPatches` samples a level, whose sides it is given later.
struct LevelFilter {
  int32_t axes = 2;
  int32_t mode = kBilinear;
  int32_t taps = 2;
  int32_t padding_mode = kZeros;
  int32_t align_corners = 0;
  int32_t width = 1;
  int32_t height = 1;
  int32_t depth = 1;
};

}  // namespace ms_ops
