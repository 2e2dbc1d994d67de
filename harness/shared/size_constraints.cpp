#include "harness/shared/size_constraints.hpp"

#include <algorithm>
#include <cmath>

#include "generators/noise.hpp"
#include "harness/run/cases.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

constexpr uint8_t aimed_mark = 1;
constexpr uint8_t absent = UINT8_MAX;

/// Choices that depend only on the count of options, so that one more or less does not shift the others.
class StyledChoices final : public Choices {
 public:
  explicit StyledChoices(uint8_t style) : style_(style) {}

  uint64_t below(uint64_t count) override {
    // A generator that draws until it gets something else would never end; all end on the plainest choices.
    return style_ == 0 || ++drawn_ > 10'000 ? 0 : noise64(style_, count) % count;
  }

 private:
  uint8_t style_;
  int drawn_ = 0;
};

class Watcher final : public Choices {
 public:
  Watcher(Choices& choices, Choices& for_sizes) : choices_(choices), for_sizes_(for_sizes) {}

  uint64_t below(uint64_t count) override {
    return (site().decides_size ? for_sizes_ : choices_).below_at(count, site());
  }
  void note_size(std::string_view name, int64_t size, int64_t most) override {
    choices_.note_size(name, size, most);
    seen.sizes[std::string(name)] = size;
    seen.most[std::string(name)] = std::max<int64_t>(1, most);
  }

  AimedCase seen;

 private:
  Choices& choices_;
  Choices& for_sizes_;
};

std::optional<Contract> narrowed(const Entry& entry, const Aim& aim) {
  Contract contract = entry.contract;
  if (aim.dtype) {
    if (*aim.dtype >= contract.dtypes.size()) return std::nullopt;
    contract.dtypes = {entry.contract.dtypes[*aim.dtype]};
  }
  for (const Pin pin : aim.pins) {
    if (!can_pin(entry, pin)) return std::nullopt;
    Limit& limit = contract.limits[std::string(entry.op->spec.sizes[pin.size])];
    limit = {pin.value, pin.value, limit.multiple_of};
  }
  return contract;
}

/// A generator keeps to its budget if each size keeps to what it meant to draw.
double estimated_elements(const AimedCase& aimed, int64_t budget) {
  auto elements = static_cast<double>(budget);
  for (const auto& [name, size] : aimed.sizes)
    elements *= std::max(1.0, static_cast<double>(size) / static_cast<double>(aimed.most.at(name)));
  return elements;
}

std::optional<AimedCase> draw_close_look(const Entry& entry, int64_t draws, Choices& choices) {
  const Op& op = *entry.op;
  if (op.close_look == nullptr) return std::nullopt;
  std::optional<Op::Recipe> recipe = op.close_look(choices, entry.contract, std::min(draws, closest_look));
  if (!recipe) return std::nullopt;
  return AimedCase{.value = plain_case(op, std::move(*recipe))};
}

}  // namespace

bool can_pin(const Entry& entry, Pin pin) {
  if (pin.size >= entry.op->spec.sizes.size() || pin.value < 1) return false;
  const std::string_view name = entry.op->spec.sizes[pin.size];
  return entry.contract.limit(name).allows(pin.value) && !contains(entry.contract.recompiles_on, name);
}

int64_t Aim::least_elements() const {
  int64_t elements = budget;
  for (const Pin pin : pins) elements = std::max(elements, pin.value);
  return elements;
}

int64_t most_aimed_elements(const Plan& plan, const Entry& entry) {
  return std::min(std::max(plan.max_elements, plan.max_aimed_elements), entry.contract.limit("elements").max);
}

std::vector<uint8_t> aim_bytes(const Aim& aim) {
  if (aim.budget == 0) return {0};
  std::vector<uint8_t> bytes{aimed_mark, static_cast<uint8_t>(aim.dtype.value_or(absent)),
                             aim.style.value_or(absent), static_cast<uint8_t>(aim.pins.size())};
  const auto append = [&](int64_t number) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes.push_back(static_cast<uint8_t>(number >> shift));
  };
  append(aim.budget);
  for (const Pin& pin : aim.pins) {
    bytes.push_back(static_cast<uint8_t>(pin.size));
    append(pin.value);
  }
  return bytes;
}

Aim take_aim(std::span<const uint8_t>& bytes) {
  const auto take = [&](int width) {
    int64_t number = 0;
    for (; width > 0 && !bytes.empty(); --width, bytes = bytes.subspan(1)) number = number << 8 | bytes[0];
    return number;
  };
  Aim aim;
  if (take(1) != aimed_mark) return aim;
  if (const int64_t dtype = take(1); dtype != absent) aim.dtype = dtype;
  if (const int64_t style = take(1); style != absent) aim.style = style;
  aim.pins.resize(std::min<std::size_t>(take(1), Aim::most_pins));
  aim.budget = take(4);
  for (Pin& pin : aim.pins) {
    pin.size = take(1);
    pin.value = take(4);
  }
  return aim;
}

std::optional<AimedCase> draw_aimed(const Plan& plan, const Entry& entry, const Aim& aim, Choices& choices) {
  if (aim.style == Aim::close_look) return draw_close_look(entry, aim.budget, choices);
  const int64_t most_elements = most_aimed_elements(plan, entry);
  if (aim.budget < 1 || aim.least_elements() > most_elements) return std::nullopt;
  if (aim.pins.empty() && !aim.dtype && !aim.style)
    return AimedCase{.value = draw_case(plan, entry, choices, aim.budget),
                     .elements = static_cast<double>(aim.budget)};
  std::optional<Contract> contract = narrowed(entry, aim);
  if (!contract) return std::nullopt;

  StyledChoices styled(aim.style.value_or(0));
  StyledChoices least(0);
  Watcher watcher(aim.style ? styled : choices, aim.style ? least : choices);
  AimedCase& aimed = watcher.seen;
  const Op& op = *entry.op;
  const Scope scope{*contract, aim.budget, aim.budget <= plan.max_elements};
  try {
    Op::Recipe recipe = op.draw(watcher, scope);
    // The length of a burst follows the size of the case, which a pin may have taken far past its budget.
    aimed.elements = estimated_elements(aimed, aim.budget);
    if (aimed.elements > static_cast<double>(most_elements)) return std::nullopt;
    const Scope actual{*contract, std::llround(aimed.elements)};
    aimed.value = aim.style ? plain_case(op, std::move(recipe))
                            : with_drawn_steps(op, std::move(recipe), choices, actual);
    // A pin may be past what a recipe can hold, or at odds with another size.
    validate_case(aimed.value);
  } catch (const InputError&) {
    return std::nullopt;
  }
  aimed.sizes.erase("elements");
  if (outside(aimed.value, entry.contract)) return std::nullopt;
  // A pinned size may have forced others up. Only the op knows its largest tensor, and it tells through
  // limits.
  int64_t& limit = contract->limits["elements"].max;
  for (limit = std::max<int64_t>(large_budget, std::llround(aimed.elements)); outside(aimed.value, *contract);
       aimed.elements = static_cast<double>(limit)) {
    if (limit >= most_elements) return std::nullopt;
    limit = std::min(2 * limit, most_elements);
  }
  return std::move(aimed);
}

std::optional<AimedCase> draw_aimed(const Plan& plan, const Entry& entry, const Aim& aim) {
  StyledChoices unused(0);
  return draw_aimed(plan, entry, aim, unused);
}

}  // namespace warpsift
