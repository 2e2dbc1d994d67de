#include "harness/schema/arguments.hpp"

#include <algorithm>
#include <utility>

#include "generators/domains/layouts.hpp"

namespace warpsift::schema {
namespace {

/// Calls `visit(line, first)` with a view of each run along the last dimension, and its first element's
/// place.
template <class Visit>
void each_run_of(const Tensor& tensor, const Visit& visit) {
  const Layout& layout = tensor.layout();
  if (layout.elements() == 0) return;
  const Layout run = Layout::dense(layout.dtype, {layout.shape.back()});
  for (int64_t line = 0; line < layout.lines(); ++line)
    visit(Tensor(run, tensor.address() + layout.line_offset(line) * size_of(layout.dtype)),
          line * run.shape[0]);
}

void store(const Values& values, const Tensor& tensor) {
  std::vector<float> narrow;
  each_run_of(tensor, [&](const Tensor& line, int64_t first) {
    if (is_integer(line.dtype())) {
      for (int64_t i = 0; i < line.size(0); ++i) line.set_number({i}, values[first + i]);
    } else {
      narrow.assign(values.begin() + first, values.begin() + first + line.size(0));
      line.write({}, narrow);
    }
  });
}

/// Shifts indices past the unused rows that a far offset puts at the start of their pool.
void shift_indices(const Operand& operand, Values& values) {
  const auto shift = static_cast<double>(far_shift_of(operand));
  if (shift == 0) return;
  for (double& value : values) value += value >= 0 ? shift : 0;
}

bool has_floats_to_read(const Argument& argument) {
  return argument.role != Role::output && argument.kind == ArgumentKind::floats;
}

}  // namespace

bool has_main_input(const Schema& schema) {
  const auto found = std::ranges::find_if(schema.arguments, has_floats_to_read);
  return found != schema.arguments.end() && found->role == Role::input;
}

void expand(const Recipe& recipe, const Contract& contract, Call& call) {
  const Expansion expansion(*contract.schema, recipe);
  // Only the judge knows which elements the reference leaves unspecified, so it checks for unwritten elements
  // itself.
  constexpr Rows judged{0, 0};
  bool has_seen_floats = false;
  for (const Argument* argument : expansion.arguments()) {
    const Operand operand = expansion.operand(*argument);
    const std::string& name = argument->name;
    if (argument->role == Role::output) {
      call.output(name, layout_of(operand), judged);
    } else if (Values values = expansion.values_with_garbage(*argument);
               argument->kind == ArgumentKind::host_number) {
      call.number(name, values[0]);
    } else if (argument->kind == ArgumentKind::host_integer || contract.takes_scalar(name)) {
      call.integer(name, static_cast<int64_t>(values[0]));
    } else {
      const bool is_main = has_floats_to_read(*argument) && !std::exchange(has_seen_floats, true);
      const bool may_change = argument->is_result() || (contract.in_place && is_main);
      if (recipe.far > 0) shift_indices(operand, values);
      store(values, may_change ? call.in_out(name, layout_of(operand), judged)
                               : call.input(name, layout_of(operand)));
    }
    if (const std::optional<Layout> far = far_layout_of(operand)) call.spread(name, *far);
  }
}

Values values_in(const Tensor& tensor) {
  Values values(tensor.layout().elements());
  std::vector<float> narrow;
  each_run_of(tensor, [&](const Tensor& line, int64_t first) {
    if (is_integer(line.dtype())) {
      // The reference must get a number that it can turn back into an int64.
      for (int64_t i = 0; i < line.size(0); ++i)
        values[first + i] = std::min(line.number({i}), 0x1p63 - 1024);
    } else {
      narrow.resize(line.size(0));
      line.read({}, narrow);
      std::ranges::copy(narrow, values.begin() + first);
    }
  });
  return values;
}

Shape index_at(const Shape& shape, int64_t place) {
  Shape index(shape.size());
  for (std::size_t dimension = shape.size(); dimension-- > 0; place /= shape[dimension])
    index[dimension] = place % shape[dimension];
  return index;
}

}  // namespace warpsift::schema
