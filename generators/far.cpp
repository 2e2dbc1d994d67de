#include "generators/far.hpp"

#include <fmt/format.h>

namespace warpsift {
namespace {

constexpr int64_t signed_range = int64_t{1} << 31;
constexpr int64_t unsigned_range = int64_t{1} << 32;
constexpr int64_t most_far_gibibytes = 18;

/// Rows that lie apart are copied to the device one by one, so only small cases are made far.
constexpr int64_t most_far_budget = 1 << 13;

}  // namespace

void bind_far(Field& field, std::string_view key, int64_t& far) {
  field.optional(key, far);
  field.check_range(key, far, 0, unsigned_range);
}

Layout with_rows_before(Layout layout, int64_t far) {
  layout.shape[0] += rows_to_reach(far, layout.strides[0]);
  return layout;
}

Layout with_rows_apart(Layout layout, int64_t far) {
  constexpr int64_t alignment = 256;
  if (layout.shape[0] < 2) return layout;
  const int64_t lacking = rows_to_reach(far, layout.shape[0] - 1) - layout.strides[0];
  if (lacking > 0) layout.strides[0] += rows_to_reach(lacking, alignment) * alignment;
  return layout;
}

std::optional<std::string> outside_far(const std::vector<Layout>& layouts, const Contract& contract) {
  if (!contains(contract.layouts, "far")) return "it lacks the layout far";
  int64_t bytes = 0;
  for (const Layout& layout : layouts) {
    // Only their product may need 64 bits: no real tensor is that tall or that wide.
    if (layout.shape[0] >= signed_range || layout.strides[0] >= signed_range)
      return "far would take a height or a stride of 2^31 or more";
    bytes += layout.storage_bytes();
  }
  if (bytes <= most_far_gibibytes << 30) return std::nullopt;
  return fmt::format("far would take more than {} GiB", most_far_gibibytes);
}

std::optional<std::string> outside_rows_apart(const Layout& layout, int64_t far, std::string_view stride,
                                              const Contract& contract) {
  if (auto reason = outside_far({with_rows_apart(layout, far)}, contract)) return reason;
  if (!contains(contract.layouts, stride)) return fmt::format("it lacks the layout {}", stride);
  if (layout.shape[0] < 2) return "far needs several rows";
  return std::nullopt;
}

void draw_far(Choices& choices, const Scope& scope, int64_t& far, const std::function<bool()>& fits) {
  if (!contains(scope.contract.layouts, "far") || scope.elements > most_far_budget || !choices.one_in(16))
    return;
  for (far = choices.pick({signed_range, unsigned_range}); far >= signed_range; far /= 2) {
    if (fits()) return;
  }
  far = 0;
}

}  // namespace warpsift
