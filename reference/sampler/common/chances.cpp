#include "reference/sampler/common/chances.hpp"

#include <algorithm>
#include <cmath>

#include "reference/sampler/common/floats.hpp"
#include "reference/sampler/common/outputs.hpp"

namespace warpsift::sampler {
namespace {

constexpr std::size_t groups = 8;
/// The lightest tokens, up to this share of the mass, get a bin in which a few hits already stand out.
constexpr double rare_share = 1e-6;

/// A token that may be drawn, and what it may weigh. One that may be dropped may weigh nothing.
struct Candidate {
  int token;
  double weight;
  Interval allowed;
};
using Candidates = std::span<const Candidate>;

std::vector<Candidate> candidates_of(const Weights& row, const Survivors& survivors) {
  std::vector<Candidate> candidates;
  for (int token = 0; token < length(row.values()); ++token) {
    const float value = row.values()[token];
    if (!survivors.may.contains(value, token) || is_impossible(row, token)) continue;
    const double low = std::exp(row.log_of(value) - row.error(value)) - row.underflow();
    const double high = std::exp(row.log_of(value) + row.error(value)) + row.underflow();
    candidates.push_back(
        {token, row.of(value), {survivors.must.contains(value, token) ? std::max(low, 0.0) : 0, high}});
  }
  return candidates;
}

Candidate sum_of_all(Candidates candidates) {
  Candidate sum{};
  for (const Candidate& candidate : candidates) {
    sum.weight += candidate.weight;
    sum.allowed = {sum.allowed.low + candidate.allowed.low, sum.allowed.high + candidate.allowed.high};
  }
  return sum;
}

/// Turns groups of a row's candidates into bins.
class Binning {
 public:
  Binning(const Weights& row, Candidates all) : whole_(sum_of_all(all)), count_(all.size()) {
    step_error_ = 2 * (row.sum_error(length(row.values())) + 2 * unit_roundoff(row.rules().working_dtype));
    any_error_ = uniform_step * static_cast<double>(count_);
    // A kernel may assume that probabilities sum to 1. The mass that they lack or exceed may then go to any
    // token.
    if (row.rules().probs) {
      any_error_ +=
          std::abs(sum_of(length(row.values()), [&](int i) { return row.of(row.values()[i]); }) - 1);
    }
  }

  double mass() const { return whole_.weight; }

  double most_for(const Candidate& one) const {
    return std::min(1.0, one.allowed.high / whole_.allowed.low + slack(1));
  }

  Bin bin_of(Candidates members) const {
    const Interval inside = sum_of_all(members).allowed;
    const Interval outside{std::max(0.0, whole_.allowed.low - inside.low),
                           std::max(0.0, whole_.allowed.high - inside.high)};
    const double low = inside.low > 0 ? inside.low / (inside.low + outside.high) : 0;
    const double high = inside.high / (inside.high + outside.low);
    Bin bin{{}, {std::max(0.0, low - slack(members.size())), std::min(1.0, high + slack(members.size()))}};
    for (const Candidate& member : members) bin.tokens.push_back(member.token);
    std::ranges::sort(bin.tokens);
    return bin;
  }

  /// Cuts a list into runs of about equal mass, or into single tokens if it is short.
  void split(Candidates list, std::vector<Bin>& bins) const {
    std::size_t first = 0;
    double run = 0;
    for (std::size_t end = 1; end <= list.size(); ++end) {
      run += list[end - 1].weight;
      if (run < mass() / groups && list.size() > groups && end < list.size()) continue;
      bins.push_back(bin_of(list.subspan(first, end - first)));
      first = end;
      run = 0;
    }
  }

 private:
  /// In whatever order a kernel adds the tokens up, a bin is at most this many stretches of the sum.
  double slack(std::size_t members) const {
    return step_error_ * static_cast<double>(std::min(members, count_ - members + 1)) + any_error_;
  }

  Candidate whole_;
  std::size_t count_;
  double step_error_;  // The rounding error at the two ends of one stretch of the sum.
  double any_error_;
};

}  // namespace

Chances chances_of(const Weights& row, const Survivors& survivors) {
  if (survivors.most == 1 || row.error(row.top()) > 0.5) return {};
  std::vector<Candidate> candidates = candidates_of(row, survivors);
  if (candidates.size() < 2) return {};
  const Binning binning(row, candidates);
  Chances chances;
  binning.split(candidates, chances.bins);

  std::ranges::stable_sort(candidates, std::greater(), &Candidate::weight);
  std::size_t common = candidates.size();
  for (double rare = 0; (rare += candidates[common - 1].weight) < rare_share * binning.mass();) --common;
  binning.split(Candidates(candidates).first(common), chances.bins);
  if (common < candidates.size())
    chances.bins.push_back(binning.bin_of(Candidates(candidates).subspan(common)));
  chances.likeliest = binning.most_for(candidates.front());
  return chances;
}

}  // namespace warpsift::sampler
