#include "harness/shared/size_constraints.hpp"

#include <algorithm>
#include <cmath>

#include "generators/noise.hpp"
#include "harness/run/cases.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

constexpr uint8_t constrained_mark = 1;
constexpr uint8_t absent = UINT8_MAX;

/// Choices that depend only on the style and on the number of options, so that one choice more or fewer does
/// not shift the others.
class StyledChoices final : public Choices {
 public:
  explicit StyledChoices(uint8_t style) : style_(style) {}

  uint64_t below(uint64_t count) override {
    // A generator that draws until it gets a different answer would never end, so after many draws every
    // style falls back to the plainest choices.
    return style_ == 0 || ++drawn_ > 10'000 ? 0 : noise64(style_, count) % count;
  }

 private:
  uint8_t style_;
  int drawn_ = 0;
};

class SizeRecorder final : public Choices {
 public:
  SizeRecorder(Choices& choices, Choices& for_sizes) : choices_(choices), for_sizes_(for_sizes) {}

  uint64_t below(uint64_t count) override {
    return (site().decides_size ? for_sizes_ : choices_).below_at(count, site());
  }
  void note_size(std::string_view name, int64_t size, int64_t most) override {
    choices_.note_size(name, size, most);
    seen.sizes[std::string(name)] = size;
    seen.most[std::string(name)] = std::max<int64_t>(1, most);
  }

  ConstrainedCase seen;

 private:
  Choices& choices_;
  Choices& for_sizes_;
};

std::optional<Contract> narrowed(const Entry& entry, const SizeConstraints& constraints) {
  Contract contract = entry.contract;
  if (constraints.dtype) {
    if (*constraints.dtype >= contract.dtypes.size()) return std::nullopt;
    contract.dtypes = {entry.contract.dtypes[*constraints.dtype]};
  }
  for (const PinnedSize pin : constraints.pins) {
    if (!can_pin(entry, pin)) return std::nullopt;
    Limit& limit = contract.limits[std::string(entry.op->spec.sizes[pin.size])];
    limit = {pin.value, pin.value, limit.multiple_of};
  }
  return contract;
}

/// Estimates a case's elements. A generator keeps to its budget while each size is within its upper bound,
/// and a size beyond its bound scales the case up.
double estimated_elements(const ConstrainedCase& drawn, int64_t budget) {
  auto elements = static_cast<double>(budget);
  for (const auto& [name, size] : drawn.sizes)
    elements *= std::max(1.0, static_cast<double>(size) / static_cast<double>(drawn.most.at(name)));
  return elements;
}

std::optional<ConstrainedCase> draw_distribution_case(const Entry& entry, int64_t draws, Choices& choices) {
  const Op& op = *entry.op;
  if (op.close_look == nullptr) return std::nullopt;
  std::optional<Op::Recipe> recipe = op.close_look(choices, entry.contract, std::min(draws, closest_look));
  if (!recipe) return std::nullopt;
  return ConstrainedCase{.value = plain_case(op, std::move(*recipe))};
}

}  // namespace

bool can_pin(const Entry& entry, PinnedSize pin) {
  if (pin.size >= entry.op->spec.sizes.size() || pin.value < 1) return false;
  const std::string_view name = entry.op->spec.sizes[pin.size];
  return entry.contract.limit(name).allows(pin.value) && !contains(entry.contract.recompiles_on, name);
}

int64_t SizeConstraints::least_elements() const {
  int64_t elements = budget;
  for (const PinnedSize pin : pins) elements = std::max(elements, pin.value);
  return elements;
}

int64_t most_fuzz_elements(const Plan& plan, const Entry& entry) {
  return std::min(std::max(plan.max_elements, plan.max_fuzz_elements), entry.contract.limit("elements").max);
}

std::vector<uint8_t> encode_constraints(const SizeConstraints& constraints) {
  if (constraints.budget == 0) return {0};
  std::vector<uint8_t> bytes{constrained_mark, static_cast<uint8_t>(constraints.dtype.value_or(absent)),
                             constraints.style.value_or(absent),
                             static_cast<uint8_t>(constraints.pins.size())};
  const auto append = [&](int64_t number) {
    for (int shift = 24; shift >= 0; shift -= 8) bytes.push_back(static_cast<uint8_t>(number >> shift));
  };
  append(constraints.budget);
  for (const PinnedSize& pin : constraints.pins) {
    bytes.push_back(static_cast<uint8_t>(pin.size));
    append(pin.value);
  }
  return bytes;
}

SizeConstraints take_constraints(std::span<const uint8_t>& bytes) {
  const auto take = [&](int width) {
    int64_t number = 0;
    for (; width > 0 && !bytes.empty(); --width, bytes = bytes.subspan(1)) number = number << 8 | bytes[0];
    return number;
  };
  SizeConstraints constraints;
  if (take(1) != constrained_mark) return constraints;
  if (const int64_t dtype = take(1); dtype != absent) constraints.dtype = dtype;
  if (const int64_t style = take(1); style != absent) constraints.style = style;
  constraints.pins.resize(std::min<std::size_t>(take(1), SizeConstraints::most_pins));
  constraints.budget = take(4);
  for (PinnedSize& pin : constraints.pins) {
    pin.size = take(1);
    pin.value = take(4);
  }
  return constraints;
}

std::optional<ConstrainedCase> draw_constrained(const Plan& plan, const Entry& entry,
                                                const SizeConstraints& constraints, Choices& choices) {
  if (constraints.style == SizeConstraints::distribution_style)
    return draw_distribution_case(entry, constraints.budget, choices);
  const int64_t most_elements = most_fuzz_elements(plan, entry);
  if (constraints.budget < 1 || constraints.least_elements() > most_elements) return std::nullopt;
  if (constraints.pins.empty() && !constraints.dtype && !constraints.style)
    return ConstrainedCase{.value = draw_case(plan, entry, choices, constraints.budget),
                           .elements = static_cast<double>(constraints.budget)};
  std::optional<Contract> contract = narrowed(entry, constraints);
  if (!contract) return std::nullopt;

  StyledChoices styled(constraints.style.value_or(0));
  StyledChoices least(0);
  SizeRecorder recorder(constraints.style ? styled : choices, constraints.style ? least : choices);
  ConstrainedCase& drawn = recorder.seen;
  const Op& op = *entry.op;
  const Scope scope{*contract, constraints.budget, constraints.budget <= plan.max_elements};
  try {
    Op::Recipe recipe = op.draw(recorder, scope);
    // The length of a burst depends on the size of the case, which a pinned size may have taken far past its
    // budget.
    drawn.elements = estimated_elements(drawn, constraints.budget);
    if (drawn.elements > static_cast<double>(most_elements)) return std::nullopt;
    const Scope actual{*contract, std::llround(drawn.elements)};
    drawn.value = constraints.style ? plain_case(op, std::move(recipe))
                                    : with_drawn_steps(op, std::move(recipe), choices, actual);
    // A pinned size may be more than a recipe can hold, or may conflict with another size.
    validate_case(drawn.value);
  } catch (const InputError&) {
    return std::nullopt;
  }
  drawn.sizes.erase("elements");
  if (outside(drawn.value, entry.contract)) return std::nullopt;
  // A pinned size may have forced other sizes up. Only the op knows the size of its largest tensor, so the
  // limit on elements is doubled until the op accepts the case.
  int64_t& limit = contract->limits["elements"].max;
  for (limit = std::max<int64_t>(large_budget, std::llround(drawn.elements)); outside(drawn.value, *contract);
       drawn.elements = static_cast<double>(limit)) {
    if (limit >= most_elements) return std::nullopt;
    limit = std::min(2 * limit, most_elements);
  }
  return std::move(drawn);
}

std::optional<ConstrainedCase> draw_constrained(const Plan& plan, const Entry& entry,
                                                const SizeConstraints& constraints) {
  StyledChoices unused(0);
  return draw_constrained(plan, entry, constraints, unused);
}

}  // namespace warpsift
