// Judges a cache after a write.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "generators/kv/write/recipe.hpp"
#include "harness/ops/kv/common/cache_figure.hpp"
#include "harness/ops/kv/common/write_call.hpp"
#include "harness/run/claims.hpp"
#include "reference/kv/write/quantise.hpp"
#include "reference/kv/write/reference.hpp"

namespace warpsift::kv {
namespace {

using fmt::format;

/// Compares one half of the cache with what it should hold.
class HalfCheck {
 public:
  HalfCheck(const Storage& storage, const Pool& pool, const Contract& contract, const Call& call, Half half)
      : storage_(storage),
        pool_(pool),
        call_(call),
        half_(half),
        name_(source_name(storage, half)),
        source_(call.before(name_)),
        before_(storage, call.before(cache_name(storage, call, half)), half),
        after_(storage, call.after(cache_name(storage, call, half)), half),
        row_bytes_(storage.width(half) * size_of(storage.cache_dtype())) {
    if (!storage.quantisation.cache_dtype) return;
    numbers_.resize(storage.width(half));
    for (int64_t head = 0; head < storage.heads; ++head) {
      quantisers_.emplace_back(storage.dtype, storage.cache_dtype(), contract.rule<Quotient>("quotient"),
                               contract.rule<Overflow>("overflow"), storage.scale(half, head));
    }
  }

  std::optional<Failure> tokens_stored(std::span<const int64_t> slots) {
    for (int64_t token = 0; token < std::ssize(slots); ++token) {
      if (!pool_.keeps(slots[token])) continue;
      for (int64_t head = 0; head < storage_.heads; ++head) {
        const CacheRow place{slots[token] / pool_.block_size, slots[token] % pool_.block_size, head};
        const std::optional<Difference> difference =
            quantisers_.empty() ? first_difference(source_.address({token, head}), place)
                                : first_misrounded(token, place);
        if (!difference) continue;
        const Failure failure{
            Check::oracle, "stored",
            format("token {}'s {} must reach block {}, offset {}, but {} there {}", token, name_, place.block,
                   place.offset, row_name(head), describe(place, *difference)),
            difference->expected, difference->actual};
        return explained(failure, place, *difference, slots);
      }
    }
    return std::nullopt;
  }

  std::optional<Failure> rest_untouched(std::span<const int64_t> tokens,
                                        std::span<const int64_t> slots) const {
    for (int64_t block = 0, slot = 0; block < pool_.blocks; ++block) {
      for (int64_t offset = 0; offset < pool_.block_size; ++offset, ++slot) {
        if (tokens[slot] != untouched) continue;
        for (int64_t head = 0; head < storage_.heads; ++head) {
          const CacheRow place{block, offset, head};
          const std::optional<Difference> difference = first_difference(before_.read(place), place);
          if (!difference) continue;
          return explained(
              Failure{Check::memory, "stray_write",
                      format("no real token goes to block {}, offset {}, but {} of its {} now {}", block,
                             offset, row_name(head), name_, describe(place, *difference)),
                      difference->expected, difference->actual},
              place, *difference, slots);
        }
      }
    }
    return std::nullopt;
  }

  std::optional<Failure> reserved_slot_kept(int64_t slot, ReservedRule rule,
                                            std::span<const int64_t> slots) const {
    const bool finite = rule == ReservedRule::finite;
    for (int64_t head = 0; head < storage_.heads; ++head) {
      const CacheRow place{slot / pool_.block_size, slot % pool_.block_size, head};
      const std::optional<Difference> difference =
          finite ? first_non_finite(place) : first_difference(before_.read(place), place);
      if (!difference) continue;
      return explained(
          Failure{
              Check::memory, "reserved_slot",
              format("block {}, offset {} is reserved and must stay {}, but {} of its {} now {}", place.block,
                     place.offset, name_of(rule), row_name(head), name_, describe(place, *difference)),
              difference->expected, difference->actual},
          place, *difference, slots);
    }
    return std::nullopt;
  }

  /// Whether some quotient lay so near a tie that either neighbour would have passed.
  bool too_close() const { return too_close_; }

 private:
  struct Difference {
    int64_t element;
    std::string expected;
    std::string actual;
    Condition claim;
  };

  Elements cached(CacheRow place, int64_t element) const {
    return element_at(call_, after_.address(place, element));
  }

  Failure explained(const Failure& failure, CacheRow place, const Difference& difference,
                    std::span<const int64_t> slots) const {
    const auto changed = [&](int64_t block, int64_t offset) {
      const CacheRow other{block, offset, place.head};
      return !same(before_.read(other), after_.read(other));
    };
    return with_figure(
        claiming(failure, call_, difference.claim),
        cache_figure(name_, pool_, slots, place.block * pool_.block_size + place.offset, changed));
  }

  bool same(const std::byte* a, const std::byte* b) const { return std::memcmp(a, b, row_bytes_) == 0; }

  std::string row_name(int64_t head) const { return storage_.is_mla() ? "the row" : format("head {}", head); }

  /// Formats an element with its bits, since two NaNs or two zeros may differ in nothing else.
  std::string element_text(const std::byte* row, int64_t element) const {
    const Layout one{storage_.cache_dtype()};
    const int64_t bytes = size_of(one.dtype);
    uint32_t bits = 0;
    std::memcpy(&bits, row + element * bytes, bytes);
    std::array<float, 1> number{};
    Tensor(one, reinterpret_cast<std::byte*>(&bits)).read({}, number);
    return format("element {} = {} (0x{:0{}x})", element, number[0], bits, 2 * bytes);
  }

  std::optional<Difference> first_difference(const std::byte* wanted, CacheRow place) const {
    const std::byte* const found = after_.read(place);
    if (same(wanted, found)) return std::nullopt;
    const int64_t byte = std::mismatch(wanted, wanted + row_bytes_, found).first - wanted;
    const int64_t element = byte / size_of(storage_.cache_dtype());
    return Difference{
        element, element_text(wanted, element), element_text(found, element),
        equal_bits(call_, cached(place, element), wanted + element * size_of(storage_.cache_dtype()))};
  }

  std::optional<Difference> first_non_finite(CacheRow place) const {
    constexpr double largest = std::numeric_limits<float>::max();
    const Layout one{storage_.cache_dtype()};
    for (int64_t i = 0; i < storage_.width(half_); ++i) {
      if (std::isfinite(Tensor(one, after_.address(place, i)).number())) continue;
      return Difference{i, format("a finite number in element {}", i), element_text(after_.read(place), i),
                        cached(place, i).are_within(-largest, largest)};
    }
    return std::nullopt;
  }

  std::optional<Difference> first_misrounded(int64_t token, CacheRow place) {
    const Float8 float8 = Float8::of(storage_.cache_dtype());
    const std::byte* const found = after_.read(place);
    source_.read({token, place.head}, numbers_);
    for (int64_t i = 0; i < std::ssize(numbers_); ++i) {
      const Allowed allowed = quantisers_[place.head].allowed(numbers_[i]);
      const bool open = allowed.low < allowed.high;
      too_close_ |= open && std::isfinite(numbers_[i]);
      if (allowed.admits(float8.value(static_cast<uint8_t>(found[i])))) continue;
      Condition claim = cached(place, i).are_within(allowed.low, allowed.high);
      if (allowed.besides == Allowed::Besides::nan && !std::isnan(allowed.low))
        claim.values.push_back({NAN, NAN});
      return Difference{i,
                        format("element {} = {}{}, for {} / {} in {}", i, allowed.low,
                               open ? format(" to {}", allowed.high) : "", numbers_[i],
                               storage_.scale(half_, place.head), name_of(storage_.cache_dtype())),
                        element_text(found, i), claim};
    }
    return std::nullopt;
  }

  /// Says where a wrong row's contents came from, if that can be told.
  std::string describe(CacheRow place, const Difference& difference) const {
    const std::byte* const found = after_.read(place);
    if (same(found, before_.read(place))) return "was not written";
    for (const Half half : {Half::key, Half::value}) {
      if (!quantisers_.empty() || storage_.width(half) != storage_.width(half_)) continue;
      const std::string_view name = source_name(storage_, half);
      const Tensor source = call_.before(name);
      for (int64_t token = 0; token < source.size(0); ++token) {
        for (int64_t head = 0; head < storage_.heads; ++head) {
          if (!same(found, source.address({token, head}))) continue;
          return format("holds {} of token {}'s {}", row_name(head), token, name);
        }
      }
    }
    return format("is wrong from element {}", difference.element);
  }

  const Storage& storage_;
  const Pool& pool_;
  const Call& call_;
  Half half_;
  std::string_view name_;
  Tensor source_;
  CacheView before_;
  CacheView after_;
  int64_t row_bytes_;
  std::vector<Quantiser> quantisers_;  // One for each head; none if bits are copied.
  std::vector<float> numbers_;         // Room for one row of the source.
  bool too_close_ = false;
};

}  // namespace

Verdict check_cache(const Storage& storage, const Pool& pool, std::span<const int64_t> slots,
                    const Contract& contract, const Call& call) {
  std::array halves{HalfCheck(storage, pool, contract, call, Half::key),
                    HalfCheck(storage, pool, contract, call, Half::value)};
  for (HalfCheck& half : halves) {
    if (auto failure = half.tokens_stored(slots)) return Verdict::fail(std::move(*failure));
  }
  const std::vector<int64_t> tokens = tokens_by_slot(pool, slots);
  for (const HalfCheck& half : halves) {
    if (auto failure = half.rest_untouched(tokens, slots)) return Verdict::fail(std::move(*failure));
  }
  if (const std::optional<int64_t> slot = pool.reserved_slot) {
    for (const HalfCheck& half : halves) {
      if (auto failure = half.reserved_slot_kept(*slot, contract.rule<ReservedRule>("reserved"), slots))
        return Verdict::fail(std::move(*failure));
    }
  }
  return std::ranges::any_of(halves, &HalfCheck::too_close) ? Verdict::too_close() : Verdict::pass();
}

}  // namespace warpsift::kv
