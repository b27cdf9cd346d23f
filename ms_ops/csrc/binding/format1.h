// MindIR files of format 1 have no `ms_ops_types`. This is what it would have said for each of that
// format's kernels, in the words of `Rule::CheckTypes`. The table is closed: later files say it.
#pragma once

#include <map>
#include <stdexcept>
#include <string>

namespace ms_ops {

inline std::string Format1Types(const std::string& kernel) {
  const std::string floats = "float32 float16 bfloat16 float64;", ints = "int32 int64;";
  const std::string others = "bool int8 uint8 int16 uint16 uint32 uint64 complex64 int32 int64 ";
  const std::string two = floats + floats, three = two + floats;
  const std::map<std::string, std::string> types = {
      {"ball_query", two + "int32"},
      {"boxes_iou", two + "=measure"},
      {"furthest_point_sample", floats + "int32"},
      {"furthest_point_sample_with_dist", floats + "int32"},
      {"gather_nms3d_mask", "int16;int32;int32"},
      {"grid_sample", two + "=input"},
      {"grid_sample_grad", two + "=input;=input;=grid"},
      {"group_points", floats + ints + "=features"},
      {"group_points_grad", floats + ints + "=features;=features"},
      {"knn", two + "int32"},
      {"nms3d", two + ints + ints + "int32"},
      {"nms3d_mask", floats + "int16"},
      {"points_in_boxes", two + "int32"},
      {"roiaware_pool3d", three + "=pts_feature"},
      {"roiaware_pool3d_grad", three + "=pts_feature;=pts_feature"},
      {"roiaware_pool3d_indices", three + "int32;int32"},
      {"roipoint_pool3d", three + "=point_features;int32"},
      {"rotate", others + floats + "=image"},
      {"three_interpolate", floats + ints + floats + "=features"},
      {"three_interpolate_grad", floats + ints + floats + "=features;=features;=weight"},
      {"three_nn", two + "=measure;int32"},
  };
  const auto found = types.find(kernel);
  if (found == types.end()) throw std::logic_error("the types of " + kernel + " are missing");
  return found->second;
}

}  // namespace ms_ops
