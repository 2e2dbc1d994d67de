#include "harness/ops/kv/write_call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "reference/kv/write.hpp"

namespace warpsift::kv {
namespace {

using fmt::format;

std::string_view cache_name(const Call& call, Half half) {
  if (call.has("kv_cache")) return "kv_cache";
  return half == Half::key ? "key_cache" : "value_cache";
}

/// Compares one half of the cache with what it should hold.
class HalfCheck {
 public:
  HalfCheck(const Call& call, Half half, const Pool& pool)
      : call_(call),
        half_(half),
        pool_(pool),
        source_(call.before(name_of(half))),
        before_(call.before(cache_name(call, half)), half),
        after_(call.after(cache_name(call, half)), half),
        heads_(source_.size(1)),
        row_bytes_(source_.size(2) * size_of(source_.dtype())) {}

  std::optional<Failure> tokens_stored(std::span<const int64_t> slots) const {
    for (int64_t token = 0; token < std::ssize(slots); ++token) {
      if (!pool_.keeps(slots[token])) continue;
      for (int64_t head = 0; head < heads_; ++head) {
        const Place place{slots[token] / pool_.block_size, slots[token] % pool_.block_size, head};
        const std::byte* const wanted = source_.address({token, head});
        if (same(wanted, row(after_, place))) continue;
        const Difference difference = first_difference(wanted, place);
        return Failure{Check::oracle, "stored",
                       format("token {}'s {} must reach block {}, offset {}, but head {} there {}", token,
                              name_of(half_), place.block, place.offset, head, describe(place, difference)),
                       difference.expected, difference.actual};
      }
    }
    return std::nullopt;
  }

  std::optional<Failure> rest_untouched(std::span<const int64_t> tokens) const {
    for (int64_t block = 0, slot = 0; block < pool_.blocks; ++block) {
      for (int64_t offset = 0; offset < pool_.block_size; ++offset, ++slot) {
        if (tokens[slot] != untouched) continue;
        for (int64_t head = 0; head < heads_; ++head) {
          const Place place{block, offset, head};
          if (same(row(before_, place), row(after_, place))) continue;
          const Difference difference = first_difference(row(before_, place), place);
          return Failure{Check::memory, "stray_write",
                         format("no real token goes to block {}, offset {}, but head {} of its {} now {}",
                                block, offset, head, name_of(half_), describe(place, difference)),
                         difference.expected, difference.actual};
        }
      }
    }
    return std::nullopt;
  }

 private:
  struct Place {
    int64_t block;
    int64_t offset;
    int64_t head;
  };

  struct Difference {
    int64_t element;
    std::string expected;
    std::string actual;
  };

  static const std::byte* row(const CacheView& cache, Place place) {
    return cache.row(place.block, place.offset, place.head);
  }

  bool same(const std::byte* a, const std::byte* b) const { return std::memcmp(a, b, row_bytes_) == 0; }

  /// With its bits, since NaNs and zeros may differ in nothing else.
  std::string element_text(const std::byte* row, int64_t element) const {
    const int64_t bytes = size_of(source_.dtype());
    uint32_t bits = 0;
    std::memcpy(&bits, row + element * bytes, bytes);
    const auto narrow = static_cast<uint16_t>(bits);
    const float number = source_.dtype() == DType::float16    ? float16_value(narrow)
                         : source_.dtype() == DType::bfloat16 ? bfloat16_value(narrow)
                                                              : std::bit_cast<float>(bits);
    return format("element {} = {} (0x{:0{}x})", element, number, bits, 2 * bytes);
  }

  Difference first_difference(const std::byte* wanted, Place place) const {
    const std::byte* const found = row(after_, place);
    const int64_t byte = std::mismatch(wanted, wanted + row_bytes_, found).first - wanted;
    const int64_t element = byte / size_of(source_.dtype());
    return {element, element_text(wanted, element), element_text(found, element)};
  }

  /// Says where a wrong row's contents came from, if that can be told.
  std::string describe(Place place, const Difference& difference) const {
    const std::byte* const found = row(after_, place);
    if (same(found, row(before_, place))) return "was not written";
    for (const Half half : {Half::key, Half::value}) {
      const Tensor source = call_.before(name_of(half));
      for (int64_t token = 0; token < source.size(0); ++token) {
        for (int64_t head = 0; head < heads_; ++head) {
          if (!same(found, source.address({token, head}))) continue;
          return format("holds head {} of token {}'s {}", head, token, name_of(half));
        }
      }
    }
    return format("is wrong from element {}", difference.element);
  }

  const Call& call_;
  Half half_;
  const Pool& pool_;
  Tensor source_;
  CacheView before_;
  CacheView after_;
  int64_t heads_;
  int64_t row_bytes_;
};

}  // namespace

void offer_data(const Storage& storage, int64_t tokens, int64_t real, Garbage garbage,
                const Contract& contract, Call& call) {
  for (const Half half : {Half::key, Half::value}) {
    fill_source(storage, half, real, garbage, call.input(name_of(half), storage.source_layout(half, tokens)));
  }
  if (contract.takes("kv_cache")) {
    call.in_out("kv_cache", storage.joint_cache_layout());
  } else {
    call.in_out("key_cache", storage.cache_layout(Half::key));
    call.in_out("value_cache", storage.cache_layout(Half::value));
  }
  for (const Half half : {Half::key, Half::value}) {
    fill_cache(storage, half, {call.before(cache_name(call, half)), half});
  }
}

void offer_indices(std::string_view name, DType dtype, std::span<const int64_t> indices, Call& call) {
  const Tensor tensor = call.input(name, Layout::dense(dtype, {std::ssize(indices)}));
  if (dtype == DType::int64) {
    std::ranges::copy(indices, tensor.data<int64_t>());
  } else {
    std::ranges::transform(indices, tensor.data<int32_t>(),
                           [](int64_t index) { return static_cast<int32_t>(index); });
  }
}

std::optional<Failure> check_cache(const Pool& pool, std::span<const int64_t> slots, const Call& call) {
  const std::array halves{HalfCheck(call, Half::key, pool), HalfCheck(call, Half::value, pool)};
  for (const HalfCheck& half : halves) {
    if (auto failure = half.tokens_stored(slots)) return failure;
  }
  const std::vector<int64_t> tokens = tokens_by_slot(pool, slots);
  for (const HalfCheck& half : halves) {
    if (auto failure = half.rest_untouched(tokens)) return failure;
  }
  return std::nullopt;
}

}  // namespace warpsift::kv
