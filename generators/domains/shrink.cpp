// Shrinks a case of any schema. It removes features and lowers sizes first, and then lists the values and
// simplifies them.
#include <algorithm>
#include <numeric>

#include "generators/domains/draw.hpp"
#include "generators/domains/edits.hpp"
#include "generators/domains/layouts.hpp"
#include "generators/far.hpp"
#include "generators/shrink_fields.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift::schema {
namespace {

using Search = Shrinking<Recipe>;

/// More numbers than these are easier to read as a pattern.
constexpr int64_t most_listed_floats = 256;
constexpr int64_t most_listed_integers = 512;
/// A size or a list of at most this length is edited one item at a time.
constexpr int64_t most_edited = 32;

bool is_valid(const Schema& schema, const Recipe& recipe) {
  try {
    Field::read(Json(), "", [&](Field& field) { Expansion(schema, recipe).validate(field); });
    return true;
  } catch (const InputError&) {
    return false;
  }
}

int64_t size_in(const Schema& schema, const Recipe& recipe, std::size_t size) {
  return Expansion(schema, recipe).sizes()[size];
}

void leave_out(const Schema& schema, Recipe& recipe, const Argument& leader) {
  for (const Argument& argument : schema.arguments) {
    if (argument.leader != leader.index) continue;
    if (argument.otherwise_equal) {
      const auto [one, other] = *argument.otherwise_equal;
      recipe.sizes[schema.size_names[one]] = recipe.sizes[schema.size_names[other]] =
          std::min(size_in(schema, recipe, one), size_in(schema, recipe, other));
    }
    recipe.arguments.erase(argument.name);
  }
  make_valid(schema, recipe);
}

void drop_features(Search& search, const Schema& schema) {
  search.attempt([](Recipe& recipe) { recipe = with_plain_layouts(recipe); });
  search.attempt([](Recipe& recipe) {
    for (auto& [name, fill] : recipe.arguments) fill.int64 = false;
  });
  shrink_far(search, &Recipe::far);
  for (const Argument& leader : schema.arguments) {
    if (!leader.optional || leader.leader != leader.index || !is_passed(schema, search.best(), leader))
      continue;
    // The argument may be what marks the padding rows.
    for (const bool unpadded : {false, true}) {
      const auto edit = [&](Recipe& recipe) {
        if (unpadded) recipe.real_rows.reset();
        leave_out(schema, recipe, leader);
      };
      if (search.attempt(edit)) break;
    }
  }
}

/// Cuts the padding rows away, or makes them real, or makes more of them real.
void drop_padding(Search& search, const Schema& schema) {
  if (!search.best().real_rows) return;
  const auto set_real = [&](Recipe& recipe, int64_t real) {
    recipe.real_rows = real;
    if (real == size_in(schema, recipe, *schema.batch)) recipe.real_rows.reset();
    make_valid(schema, recipe);
  };
  const int64_t real = *search.best().real_rows;
  const int64_t height = size_in(schema, search.best(), *schema.batch);
  const auto cut = [&](Recipe& recipe) {
    erase(schema, recipe, *schema.batch, real, height - real);
    recipe.real_rows.reset();
  };
  if (!search.attempt(cut) && !search.attempt([&](Recipe& recipe) { set_real(recipe, height); }) && real == 0)
    search.attempt([&](Recipe& recipe) { set_real(recipe, 1); });
}

/// Replaces listed indices that repeat or hold sentinels by 0, 1, 2 and so on, since repeats and sentinels
/// are traits.
void count_up(Search& search, const Schema& schema) {
  for (const Argument& argument : schema.arguments) {
    const Recipe best = search.best();
    const Expansion expansion(schema, best);
    const Operand operand = expansion.operand(argument);
    Traits traits;
    if (argument.domain->indexed_range() != nullptr && !operand.fill.values.empty())
      argument.domain->add_traits(operand, traits);
    if (traits.empty()) continue;
    search.attempt([&](Recipe& recipe) {
      Values& values = recipe.arguments[argument.name].values;
      std::iota(values.begin(), values.end(), 0);
      make_valid(schema, recipe);
    });
  }
}

/// Cuts each size from its end and then from its start.
void lower_sizes(Search& search, const Schema& schema) {
  for (std::size_t size = 0; size < schema.sizes.size(); ++size) {
    const int64_t step = schema.sizes[size].limit.multiple_of;
    for (const bool from_start : {false, true}) {
      search.lower(size_in(schema, search.best(), size) / step, 0, [&](Recipe& recipe, int64_t steps) {
        const int64_t count = size_in(schema, recipe, size) - steps * step;
        erase(schema, recipe, size, from_start ? 0 : steps * step, count);
      });
    }
  }
}

void list_values(Search& search, const Schema& schema, bool floats) {
  for (const Argument& argument : schema.arguments) {
    const int64_t elements = argument.elements_at(Expansion(schema, search.best()).sizes());
    if ((argument.kind == ArgumentKind::floats) == floats && is_passed(schema, search.best(), argument) &&
        elements <= (floats ? most_listed_floats : most_listed_integers))
      search.attempt([&](Recipe& recipe) { make_literal(schema, recipe, argument); });
  }
}

void simplify_values(Search& search, const Argument& argument) {
  const auto values = [&] {
    const auto found = search.best().arguments.find(argument.name);
    return found != search.best().arguments.end() ? found->second.values : Values();
  };
  const auto set = [&](int64_t first, int64_t count, double value) {
    return search.attempt([&](Recipe& recipe) {
      std::fill_n(recipe.arguments[argument.name].values.begin() + first, count, value);
    });
  };
  const int64_t count = std::ssize(values());
  if (argument.kind == ArgumentKind::floats && count > 1) {
    // Long runs first, since most elements have no part in a failure.
    const std::vector<double> plain = argument.domain->plainer(12345.678);
    if (std::ranges::count(values(), plain[0]) < count && !set(0, count, plain[0]) && set(0, count, plain[1]))
      return;
    for (int64_t run = count / 2; run > (count > most_edited ? count / most_edited : 1); run /= 2) {
      for (int64_t first = 0; first < count; first += run) set(first, std::min(run, count - first), plain[0]);
    }
  }
  int64_t edited = 0;
  for (int64_t i = 0; i < count && edited < most_edited; ++i) {
    const std::vector<double> plainer = argument.domain->plainer(values()[i]);
    edited += plainer.empty() ? 0 : 1;
    for (const double value : plainer) {
      if (set(i, 1, value)) break;
    }
  }
}

}  // namespace

void shrink_recipe(Search& shrinking, const Contract& contract) {
  const Schema& schema = *contract.schema;
  Traits traits = traits_of(shrinking.best(), contract);
  Search search(shrinking.best(), [&](const Recipe& candidate) {
    const Recipe& best = shrinking.best();
    if (candidate == best || !is_valid(schema, candidate)) return false;
    for (const auto& [name, size] : candidate.sizes) {
      const auto was = best.sizes.find(name);
      if (was != best.sizes.end() && !worth_trying(contract, name, was->second, size)) return false;
    }
    // A candidate that gains a trait, such as an empty batch, may well fail because of another bug.
    Traits fewer = traits_of(candidate, contract);
    if (!std::ranges::includes(traits, fewer) ||
        !shrinking.attempt([&](Recipe& recipe) { recipe = candidate; }))
      return false;
    traits = std::move(fewer);
    return true;
  });

  drop_padding(search, schema);
  drop_features(search, schema);
  list_values(search, schema, false);
  count_up(search, schema);
  lower_sizes(search, schema);
  FieldHints hints{.kept = {"sizes", "real", "values", "far"}, .words = {"stale", "ones", "normal"}};
  for (const DType dtype : contract.dtypes) hints.words.push_back(name_of(dtype));
  shrink_fields(search, contract, hints);
  list_values(search, schema, false);
  list_values(search, schema, true);
  for (std::size_t size = 0; size < schema.sizes.size(); ++size) {
    if (size_in(schema, search.best(), size) > most_edited) continue;
    search.drop(size_in(schema, search.best(), size), [&](Recipe& recipe, int64_t first, int64_t count) {
      if (first + count <= size_in(schema, recipe, size)) erase(schema, recipe, size, first, count);
    });
  }
  for (const Argument& argument : schema.arguments) simplify_values(search, argument);
}

}  // namespace warpsift::schema
