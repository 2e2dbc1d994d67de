#include "harness/probe/limits.hpp"

#include <algorithm>
#include <bit>

#include "harness/supervisor/target/omissions.hpp"

namespace warpsift::probing {
namespace {

constexpr int64_t largest_bound = int64_t{1} << 31;
constexpr int64_t largest_step = 256;
constexpr int64_t largest_listed_size = 1 << 18;

Contract with_limit(Contract contract, std::string_view size, Limit limit) {
  std::erase_if(limit.values, [&](int64_t value) { return !limit.allows(value); });
  contract.limits[std::string(size)] = std::move(limit);
  return contract;
}

/// The tightest limits of each simple form that `admits_passed` accepts, with the round ones first.
std::vector<Limit> tightest_limits(const Limit& now, const std::function<bool(const Limit&)>& admits_passed) {
  const auto with = [&](int64_t Limit::*field, int64_t value) {
    Limit limit = now;
    limit.*field = value;
    return limit;
  };
  std::vector<Limit> limits;
  for (int64_t Limit::*const field : {&Limit::multiple_of, &Limit::min}) {
    int64_t value = std::max<int64_t>(now.*field, 1);
    while (value < largest_step && admits_passed(with(field, value * 2))) value *= 2;
    if (value > 1) limits.push_back(with(field, value));
  }
  int64_t low = std::max<int64_t>(now.min, 1);
  for (int64_t high = std::min(now.max, largest_bound); low < high;) {
    const int64_t middle = (low + high) / 2;
    if (admits_passed(with(&Limit::max, middle))) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  const auto round = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(low)));
  limits.push_back(with(&Limit::max, std::min(round, now.max)));
  limits.push_back(with(&Limit::max, low));
  if (now.values.empty()) {
    Limit& powers = limits.emplace_back(now);
    for (int64_t value = 1; value <= largest_listed_size; value *= 2) {
      if (now.allows(value)) powers.values.push_back(value);
    }
  }
  std::erase_if(limits, std::not_fn(admits_passed));
  return limits;
}

}  // namespace

std::optional<Contract> with_separating_limits(const Op& op, Contract contract, const Trial& trial) {
  if (trial.passed.empty() || trial.failed.empty()) return std::nullopt;
  const auto admitted_failures = [&](const Contract& c) {
    return std::ranges::count_if(trial.failed,
                                 [&](const Case& one) { return !op.outside_form(one.recipe, c); });
  };
  // Each round adds the limit that excludes the most failures.
  for (int64_t left = admitted_failures(contract); left > 0;) {
    std::optional<Contract> best;
    for (const std::string_view size : op.spec.sizes) {
      const auto admits_passed = [&](const Limit& limit) {
        const Contract limited = with_limit(contract, size, limit);
        return std::ranges::none_of(
            trial.passed, [&](const Case& one) { return op.outside_form(one.recipe, limited).has_value(); });
      };
      for (const Limit& limit : tightest_limits(contract.limit(size), admits_passed)) {
        Contract limited = with_limit(contract, size, limit);
        const int64_t then_left = admitted_failures(limited);
        if (then_left >= left || contract_flaw(op, limited)) continue;
        left = then_left;
        best = std::move(limited);
      }
    }
    if (!best) return std::nullopt;
    contract = std::move(*best);
  }
  return contract;
}

}  // namespace warpsift::probing
