#include "model/tensor_files/stored_tensor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "model/suggest.hpp"

namespace warpsift::tensor_files {
namespace {

constexpr std::size_t most_dimensions = 64;
/// The limit of the safetensors format. The headers of .npy files are far smaller.
constexpr uint64_t most_header_bytes = 100'000'000;

/// Checks the description against the `bytes` of storage that there are, and fills in the strides. The
/// arithmetic is in doubles, which cannot overflow and are exact for every tensor that passes.
void check_layout(StoredTensor& stored, uint64_t bytes, const TensorChoice& choice) {
  Layout& layout = stored.layout;
  const Shape& shape = layout.shape;
  if (shape.empty() || shape.size() > most_dimensions)
    refuse(stored.source, fmt::format("shape: must have 1 to {} dimensions", most_dimensions));
  const auto refuse_shape = [&](std::string_view cause) {
    refuse(stored.source, fmt::format("shape: [{}] {}", fmt::join(shape, ", "), cause));
  };
  if (std::ranges::min(shape) < 1) refuse_shape("has no elements");

  double elements = 1;
  for (const int64_t size : shape) elements *= static_cast<double>(size);
  double span = elements;
  if (stored.order == StoredTensor::Order::strided) {
    if (layout.strides.size() != shape.size() || std::ranges::min(layout.strides) < 0)
      refuse(stored.source, "stride: must be one number for each dimension, and none negative");
    if (layout.offset < 0) refuse(stored.source, "storage_offset: must not be negative");
    span = static_cast<double>(layout.offset) + 1;
    for (std::size_t i = 0; i < shape.size(); ++i)
      span += static_cast<double>(shape[i] - 1) * static_cast<double>(layout.strides[i]);
  }
  if (span * static_cast<double>(size_of(layout.dtype)) > std::min(static_cast<double>(bytes), 0x1p52))
    refuse_shape(fmt::format("needs more than the {} bytes of data in the file", bytes));
  if (elements > static_cast<double>(choice.most_elements))
    refuse_shape(fmt::format("has more than the {} elements that a case can hold", choice.most_elements));

  if (stored.order == StoredTensor::Order::row_major) layout = Layout::dense(layout.dtype, shape);
  if (stored.order == StoredTensor::Order::column_major) {
    layout.strides = Layout::dense(layout.dtype, {shape.rbegin(), shape.rend()}).strides;
    std::ranges::reverse(layout.strides);
  }
}

/// Narrows a double so that rounding the result to 16 bits gives what rounding the double would. Rounding to
/// the nearest float first could turn a value just past a tie into the tie.
float rounded_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const uint32_t towards_zero =
      std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return std::bit_cast<float>(towards_zero | 1U);
}

/// Copies one line along the last dimension from the file's bytes to a row of the result.
void copy_line(const StoredTensor& stored, const char* first, const Tensor& result, int64_t row) {
  const DType dtype = stored.layout.dtype;
  const int64_t width = size_of(dtype);
  const int64_t length = stored.layout.shape.back();
  const int64_t stride = stored.layout.strides.back();
  std::byte* const out = result.address({row});
  if (dtype == result.dtype() && !stored.big_endian && stride == 1) {
    std::memcpy(out, first, length * width);
    return;
  }
  const Layout scalar{dtype};
  alignas(double) std::array<std::byte, sizeof(double)> element{};
  for (int64_t i = 0; i < length; ++i) {
    std::memcpy(element.data(), first + i * stride * width, width);
    if (stored.big_endian) std::reverse(element.begin(), element.begin() + width);
    if (dtype == result.dtype()) {
      std::memcpy(out + i * width, element.data(), width);
    } else {
      const double value = Tensor(scalar, element.data()).number();
      result.set_number({row, i}, result.dtype() == DType::float32 ? value : rounded_to_odd(value));
    }
  }
}

/// Whether each line, which spans `line_span` elements, ends before the next one starts.
bool has_ascending_lines(const Layout& layout, int64_t line_span) {
  int64_t inner_span = line_span;
  for (std::size_t i = layout.shape.size() - 1; i-- > 0;) {
    if (layout.shape[i] > 1 && layout.strides[i] < inner_span) return false;
    inner_span += (layout.shape[i] - 1) * layout.strides[i];
  }
  return true;
}

}  // namespace

LoadedTensor load_elements(StoredTensor stored, ByteReader& reader, uint64_t bytes,
                           const TensorChoice& choice) {
  check_layout(stored, bytes, choice);
  const Layout& layout = stored.layout;
  if (layout.dtype == DType::float64 && !choice.dtype) {
    refuse(stored.source,
           "dtype: is float64, which no sampler takes; round it with --dtype float32, float16 or bfloat16");
  }
  const int64_t width = size_of(layout.dtype);
  const int64_t lines = layout.lines();
  const int64_t line_span = (layout.shape.back() - 1) * layout.strides.back() + 1;
  LoadedTensor loaded{Layout::dense(choice.dtype.value_or(layout.dtype), {lines, layout.shape.back()})};
  loaded.elements.resize(loaded.layout.storage_bytes());

  const uint64_t left_at_start = reader.left();
  const auto skip_to = [&](uint64_t offset) { reader.skip(offset - (left_at_start - reader.left())); };
  if (has_ascending_lines(layout, line_span)) {
    // torch saves a slice with the whole storage that it was cut from, which need not fit in memory.
    for (int64_t line = 0; line < lines; ++line) {
      skip_to((layout.offset + layout.line_offset(line)) * width);
      copy_line(stored, reader.read(line_span * width).data(), loaded.view(), line);
    }
  } else {
    skip_to(layout.offset * width);
    const std::string storage = reader.read(layout.storage_bytes() - layout.offset * width);
    for (int64_t line = 0; line < lines; ++line)
      copy_line(stored, storage.data() + layout.line_offset(line) * width, loaded.view(), line);
  }
  skip_to(bytes);
  return loaded;
}

std::string chosen_name(std::span<const std::string_view> names, const TensorChoice& choice,
                        std::string_view source) {
  if (names.empty()) refuse(source, "holds no tensor");
  const std::string_view name = !choice.name.empty() ? std::string_view(choice.name)
                                : names.size() == 1  ? names[0]
                                                     : "logits";
  if (std::ranges::find(names, name) == names.end()) {
    refuse(source, fmt::format("no tensor is named \"{}\"; pick one with --tensor: {:.500}", name,
                               suggestion(name, names)));
  }
  return std::string(name);
}

DType dtype_named(std::string_view name, const std::map<std::string_view, DType>& known,
                  std::string_view source) {
  const auto found = known.find(name);
  if (found == known.end())
    refuse(source, fmt::format("\"{:.40}\" is not float32, float16, bfloat16 or float64", name));
  return found->second;
}

std::string read_header(ByteReader& reader, std::size_t width) {
  uint64_t length = 0;
  if (reader.left() >= width) std::memcpy(&length, reader.read(width).data(), width);
  if (length == 0 || length > std::min(reader.left(), most_header_bytes))
    refuse(reader.name(), "not a .npy, .npz, .pt or .safetensors file, or cut off inside its header");
  return reader.read(length);
}

}  // namespace warpsift::tensor_files
