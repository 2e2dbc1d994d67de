#include "harness/search/input.hpp"

#include <algorithm>

#include "harness/shared/byte_choices.hpp"
#include "harness/shared/status_page.hpp"

namespace warpsift {
namespace {

/// Passes on the choices of another source, and records them and the drawn sizes in an input.
class Tracing final : public Choices {
 public:
  Tracing(Choices& source, const Entry& entry, Input& input)
      : source_(source), names_(entry.op->spec.sizes), input_(input) {
    input.sizes.resize(names_.size());
    input.most.resize(names_.size());
  }

  uint64_t below(uint64_t count) override {
    const uint64_t value = source_.below_at(count, site());
    input_.choices.push_back({site(), count, value});
    return value;
  }

  void note_size(std::string_view name, int64_t size, int64_t most) override {
    const auto index = static_cast<std::size_t>(std::ranges::find(names_, name) - names_.begin());
    if (index == names_.size()) return;
    input_.sizes[index] = size;
    input_.most[index] = most;
  }

 private:
  Choices& source_;
  std::span<const std::string_view> names_;
  Input& input_;
};

/// Repeats the earlier choices at each call site of the generator, and then makes random ones.
class Repeating final : public Choices {
 public:
  Repeating(std::vector<Choice> earlier, Choices& random) : earlier_(std::move(earlier)), random_(random) {
    for (const Choice& choice : earlier_) unused_.push_back(choice.site.key);
  }

  uint64_t below(uint64_t count) override {
    while (first_ < unused_.size() && unused_[first_] == used) ++first_;
    const auto found = std::find(unused_.begin() + first_, unused_.end(), site().key);
    if (found == unused_.end()) return random_.below(count);
    *found = used;
    const Choice& choice = earlier_[found - unused_.begin()];
    if (choice.count == count) return choice.value;
    if (choice.count <= 1) return random_.below(count);
    // The range has changed with a size, so the answer keeps its relative place in it.
    const double place = static_cast<double>(choice.value) / static_cast<double>(choice.count - 1);
    return std::min(count - 1, static_cast<uint64_t>(place * static_cast<double>(count)));
  }

 private:
  static constexpr uint64_t used = 0;

  std::vector<Choice> earlier_;
  std::vector<uint64_t> unused_;  // The key of each earlier choice's site, until it has been repeated.
  std::size_t first_ = 0;
  Choices& random_;
};

/// Draws a case under the input's constraints, and records its choices there. There is no case only if the
/// constraints cannot be met.
std::optional<Case> trace(const Plan& plan, const Entry& entry, Choices& source, Input& input) {
  Tracing tracing(source, entry, input);
  if (input.constraints.budget == 0) {
    input.budget = draw_budget(plan, entry, tracing);
    input.elements = static_cast<double>(input.budget);
    return draw_case(plan, entry, tracing, input.budget);
  }
  std::optional<ConstrainedCase> drawn = draw_constrained(plan, entry, input.constraints, tracing);
  if (!drawn) return std::nullopt;
  input.budget = input.constraints.budget;
  input.elements = drawn->elements;
  return std::move(drawn->value);
}

}  // namespace

Candidate InputFactory::read(std::span<const uint8_t> bytes) const {
  Input input{.bytes = {bytes.begin(), bytes.end()}};
  input.constraints = take_constraints(bytes);
  ByteChoices choices(bytes);
  std::optional<Case> value = trace(plan_, entry_, choices, input);
  if (!value) {
    input = {.bytes = std::move(input.bytes)};
    value = trace(plan_, entry_, choices, input);
  }
  return {std::make_shared<Input>(std::move(input)), std::move(*value)};
}

int64_t InputFactory::least_elements(std::span<const uint8_t> bytes) const {
  const SizeConstraints constraints = take_constraints(bytes);
  ByteChoices choices(bytes);
  return constraints.budget > 0 ? constraints.least_elements() : draw_budget(plan_, entry_, choices);
}

Candidate InputFactory::fresh(int64_t most_budget) const {
  while (true) {
    Input start;
    Tracing tracing(random_, entry_, start);
    if (draw_budget(plan_, entry_, tracing) <= std::max(most_budget, plan_.min_elements))
      return redraw({}, std::move(start.choices)).value();
  }
}

std::optional<Candidate> InputFactory::redraw(SizeConstraints constraints,
                                              std::vector<Choice> earlier) const {
  if (constraints.budget > 0) constraints.budget = std::max(constraints.budget, least_budget(plan_, entry_));
  Input input{.bytes = encode_constraints(constraints), .constraints = std::move(constraints)};
  Repeating choices(std::move(earlier), random_);
  std::optional<Case> value = trace(plan_, entry_, choices, input);
  if (!value) return std::nullopt;
  for (const Choice& choice : input.choices) ByteChoices::append(choice.count, choice.value, input.bytes);
  // A supervisor must be able to draw the case again, from as many bytes as the status page holds.
  if (input.bytes.size() >= StatusPage::most_choice_bytes)
    return read(std::span(input.bytes).first(StatusPage::most_choice_bytes - 1));
  return Candidate{std::make_shared<Input>(std::move(input)), std::move(*value)};
}

bool walk_moves(Choices& random, Cost present, Cost proposed) {
  return proposed <= present || random.between(0, proposed.count()) <= present.count();
}

}  // namespace warpsift
