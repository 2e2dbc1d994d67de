#include "model/tensor.hpp"

#include <algorithm>
#include <cassert>
#include <cstring>

#include "model/float8.hpp"

#ifdef __F16C__
#include <immintrin.h>
#endif

namespace warpsift {
namespace {

// GCC 12 does not vectorise float16 conversions, which would then be most of the cost of a float16 case.
void read_float16(const uint16_t* bits, std::span<float> values) {
  std::size_t i = 0;
#ifdef __F16C__
  for (; i + 8 <= values.size(); i += 8) {
    _mm256_storeu_ps(&values[i],
                     _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(bits + i))));
  }
#endif
  for (; i < values.size(); ++i) values[i] = float16_value(bits[i]);
}

void write_float16(uint16_t* bits, std::span<const float> values) {
  std::size_t i = 0;
#ifdef __F16C__
  for (; i + 8 <= values.size(); i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(bits + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(&values[i]), _MM_FROUND_TO_NEAREST_INT));
  }
#endif
  for (; i < values.size(); ++i) bits[i] = float16_bits(values[i]);
}

}  // namespace

Layout Layout::dense(DType dtype, Shape shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * std::max<int64_t>(shape[i], 1);
  return {dtype, std::move(shape), std::move(strides)};
}

int64_t Layout::elements() const { return shape.empty() ? 1 : lines() * shape.back(); }

int64_t Layout::storage_bytes() const {
  if (elements() == 0) return offset * size_of(dtype);
  int64_t last = offset;
  for (std::size_t i = 0; i < shape.size(); ++i) last += (shape[i] - 1) * strides[i];
  return (last + 1) * size_of(dtype);
}

int64_t Layout::lines() const {
  int64_t count = 1;
  for (std::size_t i = 0; i + 1 < shape.size(); ++i) count *= shape[i];
  return count;
}

int64_t Layout::line_offset(int64_t line) const {
  int64_t elements = 0;
  for (std::size_t i = shape.size(); i-- > 1;) {
    elements += line % shape[i - 1] * strides[i - 1];
    line /= shape[i - 1];
  }
  return elements;
}

std::byte* Tensor::address(Index index) const {
  assert(index.size() <= layout_->shape.size());
  int64_t elements = 0;
  const int64_t* stride = layout_->strides.data();
  for (const int64_t i : index) elements += i * *stride++;
  return data_ + elements * size_of(dtype());
}

double Tensor::number(Index index) const {
  switch (dtype()) {
    case DType::float32:
      return *data<float>(index);
    case DType::float16:
      return float16_value(*data<uint16_t>(index));
    case DType::bfloat16:
      return bfloat16_value(*data<uint16_t>(index));
    case DType::float64:
      return *data<double>(index);
    case DType::float8_e4m3fn:
    case DType::float8_e5m2:
      return Float8::of(dtype()).value(*data<uint8_t>(index));
    default:
      return static_cast<double>(integer(index));
  }
}

int64_t Tensor::integer(Index index) const {
  assert(is_integer(dtype()));
  if (dtype() == DType::int32) return *data<int32_t>(index);
  return dtype() == DType::int64 ? *data<int64_t>(index) : *data<uint8_t>(index);
}

void Tensor::set_number(Index index, double value) const {
  if (is_integer(dtype())) {
    set_integer(index, static_cast<int64_t>(value));
  } else if (dtype() == DType::float64) {
    *data<double>(index) = value;
  } else {
    const auto narrow = static_cast<float>(value);
    write(index, {&narrow, 1});
  }
}

void Tensor::set_integer(Index index, int64_t value) const {
  assert(is_integer(dtype()));
  if (dtype() == DType::int32) {
    *data<int32_t>(index) = static_cast<int32_t>(value);
  } else if (dtype() == DType::int64) {
    *data<int64_t>(index) = value;
  } else {
    *data<uint8_t>(index) = static_cast<uint8_t>(value);
  }
}

void Tensor::read(Index first, std::span<float> values) const {
  if (dtype() == DType::float32) {
    std::copy_n(data<float>(first), values.size(), values.begin());
  } else if (dtype() == DType::float16) {
    read_float16(data<uint16_t>(first), values);
  } else if (is_float8(dtype())) {
    const uint8_t* const bits = data<uint8_t>(first);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = Float8::of(dtype()).value(bits[i]);
  } else {
    assert(dtype() == DType::bfloat16);
    const uint16_t* const bits = data<uint16_t>(first);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = bfloat16_value(bits[i]);
  }
}

void Tensor::write(Index first, std::span<const float> values) const {
  if (dtype() == DType::float32) {
    std::ranges::copy(values, data<float>(first));
  } else if (dtype() == DType::float16) {
    write_float16(data<uint16_t>(first), values);
  } else if (is_float8(dtype())) {
    uint8_t* const bits = data<uint8_t>(first);
    for (std::size_t i = 0; i < values.size(); ++i) bits[i] = Float8::of(dtype()).bits(values[i]);
  } else {
    assert(dtype() == DType::bfloat16);
    uint16_t* const bits = data<uint16_t>(first);
    for (std::size_t i = 0; i < values.size(); ++i) bits[i] = bfloat16_bits(values[i]);
  }
}

}  // namespace warpsift
