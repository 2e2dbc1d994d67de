#include "harness/run/address_limit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "harness/run/launcher.hpp"
#include "model/address_space.hpp"

namespace warpsift {
namespace {

constexpr std::string_view far_reason = "the far tensors do not fit in ";

std::string available_memory() {
  const std::optional<std::size_t> limit = address_space_limit();
  if (!limit) return "memory";
  return fmt::format("the address-space limit of {:.4g} GiB (ulimit -v or -d)",
                     static_cast<double>(*limit) / (1 << 30));
}

}  // namespace

void end_case_without_memory() {
  throw CaseEnded{{Outcome::not_runnable, {}, "the tensors do not fit in " + available_memory()}};
}

void require_room_for_far(std::size_t bytes) {
  constexpr std::size_t most_headroom = std::size_t{1} << 30;
  if (has_address_space_for(bytes + std::min(bytes, most_headroom))) return;
  throw CaseEnded{{Outcome::not_runnable, {}, std::string(far_reason) + available_memory()}};
}

bool lacks_room_for_far(const Verdict& verdict) {
  return !verdict.ran() && verdict.reason.starts_with(far_reason);
}

}  // namespace warpsift
