// The host side of grid_sample, and of the two launches of its gradient.
//
// `input` always has its channels last. The attribute `channels_last` gives the layout of the
// samples, and of both gradients that have channels.
#include "../common/host.h"

#include "../common/matrix_plan.h"
#include "grid_options.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(MsOpsGridSampleTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, points_tile);
TILING_DATA_FIELD_DEF(int64_t, channels);
TILING_DATA_FIELD_DEF(int64_t, channels_tile);
TILING_DATA_FIELD_DEF(int64_t, lanes);
TILING_DATA_FIELD_DEF(int64_t, patch);
TILING_DATA_FIELD_DEF(int64_t, patch_line);
TILING_DATA_FIELD_DEF(int32_t, axes);
TILING_DATA_FIELD_DEF(int32_t, depth);
TILING_DATA_FIELD_DEF(int32_t, height);
TILING_DATA_FIELD_DEF(int32_t, width);
TILING_DATA_FIELD_DEF(int32_t, mode);
TILING_DATA_FIELD_DEF(int32_t, padding_mode);
TILING_DATA_FIELD_DEF(int32_t, align_corners);
TILING_DATA_FIELD_DEF(int32_t, channels_last);
TILING_DATA_FIELD_DEF(int32_t, image_type);
TILING_DATA_FIELD_DEF(int32_t, grid_type);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsGridSample, MsOpsGridSampleTiling)

BEGIN_TILING_DATA_DEF(MsOpsGridSampleGradTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, points);
TILING_DATA_FIELD_DEF(int64_t, points_tile);
TILING_DATA_FIELD_DEF(int64_t, channels);
TILING_DATA_FIELD_DEF(int64_t, channels_step);
TILING_DATA_FIELD_DEF(int64_t, lanes);
TILING_DATA_FIELD_DEF(int64_t, patch);
TILING_DATA_FIELD_DEF(int64_t, patch_line);
TILING_DATA_FIELD_DEF(int32_t, axes);
TILING_DATA_FIELD_DEF(int32_t, depth);
TILING_DATA_FIELD_DEF(int32_t, height);
TILING_DATA_FIELD_DEF(int32_t, width);
TILING_DATA_FIELD_DEF(int32_t, mode);
TILING_DATA_FIELD_DEF(int32_t, padding_mode);
TILING_DATA_FIELD_DEF(int32_t, align_corners);
TILING_DATA_FIELD_DEF(int32_t, channels_last);
TILING_DATA_FIELD_DEF(int32_t, image_type);
TILING_DATA_FIELD_DEF(int32_t, grid_type);
TILING_DATA_FIELD_DEF(int32_t, grad_type);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsGridSampleGrad, MsOpsGridSampleGradTiling)

BEGIN_TILING_DATA_DEF(MsOpsGridSampleGradInputTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, batch);
TILING_DATA_FIELD_DEF(int64_t, rows);
TILING_DATA_FIELD_DEF(int64_t, rows_tile);
TILING_DATA_FIELD_DEF(int64_t, columns);
TILING_DATA_FIELD_DEF(int64_t, columns_tile);
TILING_DATA_FIELD_DEF(int32_t, type);
TILING_DATA_FIELD_DEF(int32_t, channels_last);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsGridSampleGradInput, MsOpsGridSampleGradInputTiling)

}  // namespace optiling

namespace ms_ops {

static Shape ImageOf(const Call& call) {
  return call.Input(0, Shape(call.Input(0).size() == 5 ? 5 : 4, kAny));
}

// From channels last to the layout asked for.
static Shape InLayout(Shape shape, bool channels_last) {
  if (channels_last) return shape;
  const int64_t channels = shape.back();
  shape.pop_back();
  shape.insert(shape.begin() + 1, channels);
  return shape;
}

struct GridSample {
  using Tiling = optiling::MsOpsGridSampleTiling;

  static Signature Describe() {
    return {{Floats("input"), Floats("grid")},
            {Like("sampled", 0)},
            {IntAttr("mode"), IntAttr("padding_mode"), IntAttr("align_corners"),
             IntAttr("channels_last")}};
  }

  static Shapes Infer(const Call& call) {
    const Shape image = ImageOf(call);
    Shape pattern(image.size(), kAny);
    pattern.front() = image.front();
    pattern.back() = image.size() - 2;
    Shape sampled = call.Input(1, pattern);
    sampled.back() = image.back();
    call.Int(0, kBilinear, image.size() == 4 ? kBicubic : kNearest);
    call.Int(1, kZeros, kReflection);
    call.Int(2, 0, 1);
    return {InLayout(sampled, call.Int(3, 0, 1))};
  }

  // A point's channels are one vector repeat at most.
  static int64_t ChannelTile(const Call& call) {
    return Chip::LongestTile(call.Input(0).back(), kLanes, 16);
  }

  // Sets the fields that the gradient has too, and returns the number of units.
  template <typename AnyTiling>
  static int64_t TilePoints(const Call& call, const Chip& chip, int64_t channel_units,
                            int64_t written_bytes, AnyTiling& t) {
    const Shape& image = call.Input(0);
    const size_t axes = image.size() - 2;
    t.set_batch(image[0]);
    t.set_points(Product(call.Input(1), 1, 1 + axes));
    t.set_channels(image.back());
    t.set_axes(axes);
    t.set_depth(axes == 3 ? image[1] : 1);
    t.set_height(image[axes - 1]);
    t.set_width(image[axes]);
    t.set_mode(call.Int(0));
    t.set_padding_mode(call.Int(1));
    t.set_align_corners(call.Int(2));
    t.set_channels_last(call.Int(3));
    t.set_image_type(call.Type(0));
    t.set_grid_type(call.Type(1));

    const int64_t limit = PlanFetch(call, t);
    const int64_t copies = t.get_batch() * channel_units;
    t.set_points_tile(WrittenTile(chip, t.get_points(),
                                  InTurns(chip, t.get_points() * copies, 32, limit), copies,
                                  written_bytes));
    return copies * CeilDiv(t.get_points(), t.get_points_tile());
  }

  // Chooses between the two ways of grid_fetch.h, and returns the most points that a tile can have.
  template <typename AnyTiling>
  static int64_t PlanFetch(const Call& call, AnyTiling& t) {
    const int64_t channels = t.get_channels();
    const int64_t block = kBlockBytes / call.ItemBytes(0);
    const bool patches =
        t.get_mode() != kNearest && channels <= kPatchLanes && Product(call.Input(0), 1) > 0;
    const int64_t side = t.get_mode() == kBicubic ? 4 : 2;
    t.set_lanes(patches ? kPatchLanes : Min(ChannelTile(call), RoundUp(Max(channels, 1), block)));
    t.set_patch_line(patches ? RoundUp(side * channels, block) : 0);
    t.set_patch(t.get_patch_line() * side * (t.get_axes() == 3 ? side : 1));
    return Min(kMaxTilePoints, patches ? kMaxPatchBytes / call.ItemBytes(0) / t.get_patch()
                                       : kMaxTileValues / t.get_lanes());
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    t.set_channels_tile(ChannelTile(call));
    const int64_t units = TilePoints(call, chip, CeilDiv(call.Input(0).back(), ChannelTile(call)),
                                     call.ItemBytes(0), t);
    return MatrixLaunch(chip, units, t.get_points() * t.get_channels() * call.ItemBytes(0));
  }
};

struct GridSampleGrad {
  using Tiling = optiling::MsOpsGridSampleGradTiling;

  static Signature Describe() {
    return {{Floats("input"), Floats("grid"), Floats("grad")},
            {Cleared(Float32("sums")), Like("grad_grid", 1)},
            GridSample::Describe().attrs};
  }

  static Shapes Infer(const Call& call) {
    call.Input(2, GridSample::Infer(call)[0]);
    return {SumsFor(call.Input(0)), call.Input(1)};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    t.set_channels_step(GridSample::ChannelTile(call));
    t.set_grad_type(call.Type(2));
    const int64_t units = GridSample::TilePoints(call, chip, 1, call.ItemBytes(1), t);
    return MatrixLaunch(chip, units, t.get_points() * t.get_axes() * call.ItemBytes(1));
  }
};

// `input` is not read: it gives the result's type, and the channels before they were rounded up.
struct GridSampleGradInput {
  using Tiling = optiling::MsOpsGridSampleGradInputTiling;

  static Signature Describe() {
    return {
        {Floats("input"), Float32("sums")}, {Like("grad_input", 0)}, {IntAttr("channels_last")}};
  }

  static Shapes Infer(const Call& call) {
    call.Input(1, SumsFor(ImageOf(call)));
    return {InLayout(call.Input(0), call.Int(0, 0, 1))};
  }

  static Launch Tile(const Call& call, const Chip& chip, Tiling& t) {
    const Shape& image = call.Input(0);
    t.set_channels_last(call.Int(0));
    return TileCopy(chip, image[0], Product(image, 1, image.size() - 1), image.back(), call.Type(0),
                    t);
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsGridSample, ms_ops::GridSample);
OP_ADD(MsOpsGridSample);
MS_OPS_DEFINE(MsOpsGridSampleGrad, ms_ops::GridSampleGrad);
OP_ADD(MsOpsGridSampleGrad);
MS_OPS_DEFINE(MsOpsGridSampleGradInput, ms_ops::GridSampleGradInput);
OP_ADD(MsOpsGridSampleGradInput);
}  // namespace ops
