#include "generators/kv/common/values.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "generators/kv/common/numbers.hpp"
#include "generators/noise.hpp"
#include "model/float8.hpp"

namespace warpsift::kv {
namespace {

/// Noise streams of the recipe's seed. The keys use these numbers, and the values the next ones.
constexpr uint64_t source_stream = 0;
constexpr uint64_t cache_stream = 2;

constexpr uint32_t counting_period = 251;  // A prime, and exact in every dtype but float8.

/// The bit fields of a floating-point dtype.
struct Format {
  uint32_t sign;
  uint32_t exponent;
  uint32_t near_one_free;  ///< With `near_one_set`, turns any bits into a normal number a little under 2.
  uint32_t near_one_set;
};

constexpr Format format_of(DType dtype) {
  if (dtype == DType::float16) return {0x8000, 0x7C00, 0x8FFF, 0x3000};
  if (dtype == DType::bfloat16) return {0x8000, 0x7F80, 0x83FF, 0x3C00};
  if (dtype == DType::float8_e4m3fn) return {0x80, 0x78, 0x9F, 0x20};
  if (dtype == DType::float8_e5m2) return {0x80, 0x7C, 0x9F, 0x20};
  return {0x80000000, 0x7F800000, 0x83FFFFFF, 0x3C000000};
}

uint32_t bits_of(DType dtype, float value) {
  if (is_float8(dtype)) return Float8::of(dtype).bits(value);
  if (dtype == DType::float16) return float16_bits(value);
  return dtype == DType::bfloat16 ? bfloat16_bits(value) : std::bit_cast<uint32_t>(value);
}

uint32_t normal_bits(Format format, uint64_t key, uint32_t index) {
  return (noise32(key, index) & format.near_one_free) | format.near_one_set;
}

/// Random bits, rich in special values: half have an exponent of all ones or all zeros, and half of those
/// have a mantissa of 0.
uint32_t special_bits(Format format, uint64_t key, uint32_t index) {
  const uint32_t kind = noise32(~key, index);
  uint32_t bits = noise32(key, index);
  if ((kind & 1) == 0) return bits;
  if ((kind & 2) != 0) bits &= format.sign;
  return (kind & 4) != 0 ? bits | format.exponent : bits & ~format.exponent;
}

/// Stores `bits(first + i)` in element i of a row.
template <class Bits>
void fill_row(DType dtype, int64_t width, std::byte* row, int64_t first, Bits bits) {
  const auto fill = [&, count = static_cast<uint32_t>(width)]<class Word>(Word* words) {
    for (uint32_t i = 0; i < count; ++i) words[i] = static_cast<Word>(bits(static_cast<uint32_t>(first) + i));
  };
  if (size_of(dtype) == 4) {
    fill(reinterpret_cast<uint32_t*>(row));
  } else if (size_of(dtype) == 2) {
    fill(reinterpret_cast<uint16_t*>(row));
  } else {
    fill(reinterpret_cast<uint8_t*>(row));
  }
}

}  // namespace

void fill_source(const Storage& storage, Half half, int64_t real, Garbage garbage, const Tensor& source) {
  const Format format = format_of(storage.dtype);
  const uint64_t key = noise64(storage.seed, source_stream + static_cast<uint64_t>(half));
  const auto counting = [&](uint32_t index) {
    const auto number = static_cast<float>(1 + (index + storage.seed % counting_period) % counting_period);
    return bits_of(storage.dtype, half == Half::key ? number : -number);
  };
  const auto listed = [&](uint32_t index) {
    return bits_of(storage.dtype, storage.numbers[index % storage.numbers.size()]);
  };
  const auto odd = [=](uint32_t index) { return special_bits(format, key, index); };

  const int64_t width = storage.width(half);
  for (int64_t token = 0; token < source.size(0); ++token) {
    const bool padding = token >= real;
    const bool wild = padding && garbage == Garbage::wild;
    for (int64_t head = 0; head < storage.heads; ++head) {
      std::byte* const row = source.address({token, head});
      const auto fill = [&](auto bits) {
        fill_row(storage.dtype, width, row, (token * storage.heads + head) * width, bits);
      };
      if (padding && garbage == Garbage::zeros) {
        std::memset(row, 0, width * size_of(storage.dtype));
      } else if (padding && garbage == Garbage::nan) {
        fill([=](uint32_t) { return format.sign - 1; });
      } else if (!wild && !storage.numbers.empty()) {
        fill(listed);
      } else if (wild || storage.values == Values::any_bits) {
        fill(odd);
      } else if (storage.values == Values::noise) {
        fill([=](uint32_t index) { return normal_bits(format, key, index); });
      } else if (storage.values == Values::float8_edges) {
        fill([&, scale = storage.scale(half, head)](uint32_t index) {
          return bits_of(storage.dtype,
                         float8_edge(storage.dtype, storage.cache_dtype(), scale, noise32(key, index)));
        });
      } else {
        fill(counting);
      }
    }
  }
}

void fill_cache(const Storage& storage, Half half, const CacheView& cache) {
  const uint64_t key = noise64(storage.seed, cache_stream + static_cast<uint64_t>(half));
  const DType dtype = storage.cache_dtype();
  const int64_t width = storage.width(half);
  const Format constant{0, 0, 0, bits_of(dtype, 0.5F)};
  const Format format = storage.values == Values::counting ? constant : format_of(dtype);
  int64_t first = 0;
  for (int64_t block = 0; block < storage.blocks; ++block) {
    for (int64_t offset = 0; offset < storage.block_size; ++offset) {
      for (int64_t head = 0; head < storage.heads; ++head, first += width) {
        cache.write({block, offset, head}, [&](std::byte* row) {
          fill_row(dtype, width, row, first, [=](uint32_t index) { return normal_bits(format, key, index); });
        });
      }
    }
  }
}

}  // namespace warpsift::kv
