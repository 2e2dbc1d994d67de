#include "harness/run/elements.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

namespace warpsift {
namespace {

/// The dimensions that have more than one index, by falling stride.
std::vector<std::size_t> outermost_first(const Shape& shape, const Shape& strides) {
  std::vector<std::size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t dimension) { return shape[dimension] == 1; });
  std::ranges::sort(order, std::greater(), [&](std::size_t dimension) { return strides[dimension]; });
  return order;
}

}  // namespace

void for_each_run(const Layout& layout, int64_t rows,
                  const std::function<void(std::size_t offset, std::size_t bytes)>& visit) {
  Shape shape = layout.shape;
  if (!shape.empty()) shape[0] = std::min(shape[0], rows);
  if (rows == 0 || contains(shape, 0)) return;

  std::vector<std::size_t> outer = outermost_first(shape, layout.strides);
  int64_t run = 1;
  for (; !outer.empty() && layout.strides[outer.back()] == run; outer.pop_back()) run *= shape[outer.back()];

  const int64_t width = size_of(layout.dtype);
  const auto walk = [&](const auto& self, std::size_t depth, int64_t first) -> void {
    if (depth == outer.size()) return visit(first * width, run * width);
    for (int64_t i = 0; i < shape[outer[depth]]; ++i)
      self(self, depth + 1, first + i * layout.strides[outer[depth]]);
  };
  walk(walk, 0, layout.offset);
}

Shape element_index(const Layout& layout, std::size_t offset) {
  Shape index(layout.shape.size());
  int64_t rest = static_cast<int64_t>(offset) / size_of(layout.dtype) - layout.offset;
  for (const std::size_t dimension : outermost_first(layout.shape, layout.strides)) {
    const int64_t stride = std::max<int64_t>(layout.strides[dimension], 1);
    index[dimension] = rest / stride;
    rest %= stride;
  }
  return index;
}

std::string element_name(std::string_view tensor, const Layout& layout, std::size_t offset) {
  return fmt::format("{}[{}]", tensor, fmt::join(element_index(layout, offset), ", "));
}

std::string element_text(DType dtype, const std::byte* storage, std::size_t offset) {
  const Layout one{dtype, {}, {}, static_cast<int64_t>(offset) / size_of(dtype)};
  const Tensor element(one, const_cast<std::byte*>(storage));
  if (is_integer(dtype)) return fmt::to_string(element.integer());
  return fmt::to_string(static_cast<float>(element.number()));
}

}  // namespace warpsift
