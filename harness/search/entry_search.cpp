#include "harness/search/entry_search.hpp"

#include <algorithm>

namespace warpsift {
namespace {

using namespace std::chrono_literals;

/// The shares of the time, in the order of the strategies.
constexpr std::array<int64_t, 6> shares{2, 3, 4, 3, 3, 1};

/// A declined case is charged as this many cases of average cost.
constexpr int64_t cases_per_declined_one = 16;
constexpr int most_wasted_turns = 64;

}  // namespace

EntrySearch::EntrySearch(const Plan& plan, const Entry& entry, Choices& random, SizeClass size_class,
                         Cost longest_case, std::function<Cost()> clock)
    : factory_(plan, entry, random),
      size_class_(size_class),
      clock_(std::move(clock)),
      large_(factory_, longest_case) {}

bool EntrySearch::admits(double elements) const {
  const bool large = elements > static_cast<double>(large_.small_budget());
  if (size_class_ != SizeClass::mixed && large != (size_class_ == SizeClass::large)) return false;
  return !large || elements <= large_.affordable_elements(total_ / 24);
}

bool EntrySearch::is_affordable(const Input& input) const {
  // The cost of a stateful op depends on the length of its history, which its number of elements does not
  // show.
  if (factory_.entry().op->run != nullptr && !input.constraints.pins.empty() &&
      !large_.sizes_are_usual(input.sizes))
    return false;
  return input.elements <= static_cast<double>(large_.small_budget()) ||
         large_.sizes_fit(input.sizes, std::max<Cost>(total_ / 16, 20ms));
}

std::optional<std::size_t> EntrySearch::work_of(Strategy strategy) const {
  if (declines_most() && strategy != Strategy::small && strategy != Strategy::large) return std::nullopt;
  switch (strategy) {
    case Strategy::small:
      return size_class_ != SizeClass::large || !large_.next() ? std::optional<std::size_t>(0) : std::nullopt;
    case Strategy::large:
      return size_class_ != SizeClass::small ? large_.next() : std::nullopt;
    case Strategy::edge:
      return edges_.least_served();
    case Strategy::threshold:
      return thresholds_.least_served();
    case Strategy::rare:
      return features_.rarest();
    default:
      return std::nullopt;
  }
}

Trial EntrySearch::next() {
  for (int turn = 0; turn < most_wasted_turns; ++turn) {
    std::array order{Strategy::small, Strategy::large, Strategy::edge, Strategy::threshold, Strategy::rare};
    // A large case is charged its expected time in advance, so that a short campaign is not spent on a single
    // one.
    const std::optional<std::size_t> budget = large_.next();
    const Cost to_earn =
        budget ? large_.expected_cost(*budget) / shares[static_cast<std::size_t>(Strategy::large)] : Cost{};
    const auto due = [&](Strategy each) {
      return progress_of(each) + (each == Strategy::large ? to_earn : Cost{});
    };
    std::ranges::sort(order, {}, due);

    for (const Strategy strategy : order) {
      const std::optional<std::size_t> place = work_of(strategy);
      if (!place) continue;
      now_ = due(strategy);
      // The strategies that were passed over have no work. They do not save up time, and are asked again
      // later.
      for (const Strategy idle : std::span(order.begin(), std::ranges::find(order, strategy)))
        progress_[static_cast<std::size_t>(idle)] = now_ + 1ms;
      const Cost start = clock_();
      std::optional<Candidate> candidate = draw(strategy, *place);
      if (candidate && (strategy == Strategy::small || is_affordable(*candidate->input)))
        return {std::move(*candidate), strategy, *place};
      pass_over(strategy, *place, clock_() - start);
      break;
    }
  }
  return {factory_.fresh(large_.small_budget()), Strategy::small};
}

std::optional<Candidate> EntrySearch::draw(Strategy strategy, std::size_t place) {
  switch (strategy) {
    case Strategy::large:
      return large_.draw(place);
    case Strategy::edge:
      return drawn_if_admitted({edges_.draw(place, factory_.random(), factory_.entry())});
    case Strategy::threshold:
      return drawn_if_admitted(thresholds_.approach(place, factory_));
    case Strategy::rare:
      return drawn_if_admitted(mutated(factory_, *features_.holder(place)));
    default:
      return factory_.fresh(large_.small_budget());
  }
}

std::optional<Candidate> EntrySearch::drawn_if_admitted(Mutation mutation) const {
  // Drawing a large case is costly, so a lower bound on its size is checked first.
  const auto least = static_cast<double>(mutation.constraints.least_elements());
  if (least > static_cast<double>(large_.small_budget()) && !admits(least)) return std::nullopt;
  std::optional<Candidate> candidate =
      factory_.redraw(std::move(mutation.constraints), std::move(mutation.choices));
  if (!candidate || !admits(candidate->input->elements)) return std::nullopt;
  return candidate;
}

void EntrySearch::pass_over(Strategy strategy, std::size_t place, Cost cost) {
  if (strategy != Strategy::large) return advance(strategy, place, cost);
  progress_[static_cast<std::size_t>(strategy)] += cost;
  large_.pass_over(place);
}

void EntrySearch::charge(Strategy strategy, std::size_t place, Cost cost, bool declined) {
  total_ += cost;
  ++cases_;
  if (strategy == Strategy::seed) return;
  if (strategy == Strategy::small) {
    ++small_cases_;
    small_declined_ += declined ? 1 : 0;
  } else if (declined) {
    return pass_over(strategy, place, std::max(cost, cases_per_declined_one * total_ / cases_));
  }
  advance(strategy, place, cost);
}

void EntrySearch::advance(Strategy strategy, std::size_t place, Cost cost) {
  const auto index = static_cast<std::size_t>(strategy);
  progress_[index] += cost / shares[index];
  if (strategy == Strategy::large) large_.charge(place, cost);
  if (strategy == Strategy::edge) edges_.charge(place, cost);
  if (strategy == Strategy::threshold) thresholds_.charge(place, cost);
  if (strategy == Strategy::rare) features_.charge(place, cost);
}

EntrySearch::NewCoverage EntrySearch::learn(const InputPointer& input, const Observation& observation,
                                            Cost cost) {
  large_.add(*input, cost);
  NewCoverage learned{features_.add(input, observation.features, cost, factory_.random())};
  if (!observation.comparisons.empty())
    learned.thresholds = thresholds_.add(input, observation.comparisons, cost, factory_.random());
  return learned;
}

}  // namespace warpsift
