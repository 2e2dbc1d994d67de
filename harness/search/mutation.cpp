#include "harness/search/mutation.hpp"

#include <algorithm>
#include <bit>

namespace warpsift {
namespace {

Mutation copy_of(const Input& parent) {
  Mutation mutation{parent.constraints, parent.choices};
  mutation.constraints.style.reset();
  return mutation;
}

/// The choices that a mutation may change. The first choice of an unconstrained case is its budget, which
/// stays.
std::span<Choice> open_choices(Mutation& mutation) {
  return std::span(mutation.choices).subspan(mutation.constraints.budget == 0 ? 1 : 0);
}

int64_t other_value(const InputFactory& factory, const Input& parent, std::size_t size) {
  Choices& random = factory.random();
  const Contract& contract = factory.entry().contract;
  const std::string_view name = factory.entry().op->spec.sizes[size];
  const int64_t value = parent.sizes[size];
  const int64_t step = contract.limit(name).multiple_of;
  switch (random.weighted({3, 2, 2, 3})) {
    case 0:
      return value + step * random.pick({1, -1}) * random.spread(1, 64);
    case 1:
      return random.one_in(2) ? value / 2 : value * random.between(2, 3);
    case 2:
      return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(value) + 1)) << random.below(2);
    default:
      return draw_size(random, contract, name, 1, std::max({4 * value, parent.most[size], int64_t{16}}));
  }
}

}  // namespace

Mutation mutated(const InputFactory& factory, const Input& parent) {
  Choices& random = factory.random();
  Mutation mutation = copy_of(parent);
  const std::span<Choice> choices = open_choices(mutation);
  const int kind = random.weighted({2, 4, 3, 5, 2});
  if (kind == 4) return nudged(factory, parent, random.spread(1, 32));
  if (kind == 0 && !choices.empty()) {
    for (int64_t count = random.spread(1, 7); count > 0; --count)
      choices[random.below(choices.size())].count = 0;
  } else if (kind == 1) {
    const auto rarity = random.pick<uint64_t>({2, 4, 8});
    for (Choice& choice : choices) {
      if (!choice.site.decides_size && random.one_in(rarity)) choice.count = 0;
    }
  } else if (kind == 2) {
    // Generators draw the shape first, then the data and settings, and the layout last.
    const std::size_t cut = random.below(choices.size() + 1);
    const bool before = random.one_in(3);
    for (Choice& choice : before ? choices.first(cut) : choices.subspan(cut)) {
      if (before || !choice.site.decides_size) choice.count = 0;
    }
    if (before) mutation.constraints.pins.clear();
  } else if (!parent.sizes.empty()) {
    const std::size_t size = random.below(parent.sizes.size());
    return resized(factory, parent, {size, other_value(factory, parent, size)});
  }
  return mutation;
}

Mutation nudged(const InputFactory& factory, const Input& parent, int64_t distance) {
  Choices& random = factory.random();
  Mutation mutation = copy_of(parent);
  const auto amount = static_cast<uint64_t>(distance);
  // A choice among few options picks a category, and a choice among billions is a random seed. Neither is a
  // number to nudge.
  std::vector<Choice*> numbers;
  for (Choice& choice : open_choices(mutation)) {
    if (choice.count > std::max<uint64_t>(amount, 16) && choice.count < INT32_MAX) numbers.push_back(&choice);
  }
  if (numbers.empty()) return mutated(factory, parent);
  Choice& choice = *random.pick(numbers);
  choice.value = (choice.value + (random.one_in(2) ? amount : choice.count - amount)) % choice.count;
  return mutation;
}

Mutation resized(const InputFactory& factory, const Input& parent, PinnedSize pin) {
  Choices& random = factory.random();
  const Entry& entry = factory.entry();
  const int64_t step = entry.contract.limit(entry.op->spec.sizes[pin.size]).multiple_of;
  pin.value = std::max(step, (pin.value + (pin.value > parent.sizes[pin.size] ? step - 1 : 0)) / step * step);

  Mutation mutation = copy_of(parent);
  SizeConstraints& constraints = mutation.constraints;
  constraints.budget = parent.budget;
  const int others = random.weighted({2, 1, 3});
  if (others == 0) {
    constraints.pins.clear();
    for (std::size_t size = 0; size < parent.sizes.size(); ++size) {
      if (can_pin(entry, {size, parent.sizes[size]})) constraints.pins.push_back({size, parent.sizes[size]});
    }
  } else if (others == 2) {
    constraints.pins.clear();
    constraints.budget = std::min<int64_t>(constraints.budget, random.pick({16, 128, 1024}));
  }
  std::erase_if(constraints.pins, [&](PinnedSize other) { return other.size == pin.size; });
  constraints.pins.insert(constraints.pins.begin(), pin);
  constraints.pins.resize(std::min(constraints.pins.size(), SizeConstraints::most_pins));
  return mutation;
}

}  // namespace warpsift
