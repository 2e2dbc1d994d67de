#include "harness/search/rare_features.hpp"

#include <algorithm>

namespace warpsift {

std::vector<Feature> RareFeatures::add(const InputPointer& input, std::span<const Feature> features,
                                       Cost cost, Choices& random) {
  total_ += cost;
  std::vector<Feature> unseen;
  for (const Feature feature : features) {
    const auto [place, is_new] = places_.try_emplace(feature, records_.size());
    if (is_new) unseen.push_back(feature);
    Record& record = is_new ? records_.emplace_back() : records_[place->second];
    if (is_new || (is_rare(record) && walk_moves(random, record.holder_cost, cost))) {
      record.holder = input;
      record.holder_cost = cost;
    }
    record.spent += cost;
  }
  return unseen;
}

std::optional<std::size_t> RareFeatures::rarest() const {
  const auto least = std::ranges::min_element(records_, {}, &Record::spent);
  if (least == records_.end() || !is_rare(*least)) return std::nullopt;
  return least - records_.begin();
}

}  // namespace warpsift
