#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "harness/search/input.hpp"

namespace warpsift {

/// Something that a case reached: a situation that the reference noted, a branch, or the result of a
/// comparison.
using Feature = int64_t;

/// Keeps an input for each feature of an entry point, and gives time to the features that have had the least.
///
/// A variation that still has the feature replaces its parent, so the input takes a random walk among the
/// cases with that feature. A bug that needs the feature and one more rare condition is then as easy to find
/// as that condition alone.
class RareFeatures {
 public:
  /// Notes a case that passed, and returns the features that no case had before.
  std::vector<Feature> add(const InputPointer& input, std::span<const Feature> features, Cost cost,
                           Choices& random);

  /// The index of the feature that has had the least time, or nothing if every feature is common.
  std::optional<std::size_t> rarest() const;
  const InputPointer& holder(std::size_t place) const { return records_[place].holder; }
  /// Charges the time of a variation to the feature for which it was made, whether or not it has that
  /// feature.
  void charge(std::size_t place, Cost cost) { records_[place].spent += cost; }

 private:
  struct Record {
    Cost spent{};  // The time of the cases that have the feature, and of the variations of its holder.
    InputPointer holder;
    Cost holder_cost{};
  };

  bool is_rare(const Record& record) const { return record.spent * 8 < total_; }

  std::unordered_map<Feature, std::size_t> places_;
  std::vector<Record> records_;
  Cost total_{};
};

}  // namespace warpsift
