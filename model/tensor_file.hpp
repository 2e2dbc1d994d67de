#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "model/tensor.hpp"

namespace warpsift {

/// Where a tensor lies in the bytes of a file. All of it does.
struct TensorInFile {
  Layout layout;
  std::size_t start;
};

/// Finds a float32, float16 or bfloat16 tensor in the content of a .npy or .safetensors file.
///
/// `name` picks one of several, and may be empty otherwise. Leading dimensions are merged, so the result has
/// at most two. Errors are InputErrors that begin with `source`.
TensorInFile locate_tensor(std::string_view content, const std::string& name, const std::string& source);

}  // namespace warpsift
