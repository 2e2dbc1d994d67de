#include "model/case.hpp"

#include <fmt/format.h>

namespace warpsift {
namespace {

constexpr int64_t case_format = 1;
constexpr int64_t most_steps = 4096;
constexpr int64_t most_launches = 1 << 16;

}  // namespace

void Step::fields(Field& field) {
  field.required("action", action);
  field.optional("real", real);
  field.optional("data", data);
  field.optional("launches", launches, 1);
  field.optional("keeps_workspace", keeps_workspace, false);
  if (real) field.check_range("real", *real, 0, INT32_MAX);
  field.check_range("data", data, 0, INT32_MAX);
  field.check_range("launches", launches, 1, most_launches);
  field.check(launches == 1 || action == Action::launch, "launches", "needs the action launch");
  field.check(!keeps_workspace || (action == Action::launch && launches == 1), "keeps_workspace",
              "needs a single launch");
}

void bind_case(Field& field, Case& value, FindRecipeBinder find_binder) {
  field.object([&] {
    int64_t format = case_format;
    field.required("format", format);
    if (format != case_format) {
      field.fail("format", fmt::format("is {}, and this warpsift reads format {}", format, case_format));
    }
    field.required("op", value.op);
    const RecipeBinder bind_recipe = find_binder(value.op);
    if (bind_recipe == nullptr) {
      field.fail("op", fmt::format("\"{:.60}\" is unknown; `warpsift list` names the ops", value.op));
    }
    field.optional("note", value.note);
    field.check(field.member("recipe", [&](Field& recipe) { bind_recipe(recipe, value.recipe); }), "recipe",
                "is missing");

    if (field.reading() || value.steps != Case{}.steps) field.setting("steps", value.steps);
    field.check(!value.steps.empty() && value.steps.size() <= most_steps, "steps",
                "must hold 1 to 4096 steps");
    const auto first = [&](Action action) { return std::ranges::find(value.steps, action, &Step::action); };
    field.check(first(Action::replay) >= first(Action::capture) || first(Action::replay) == value.steps.end(),
                "steps", "a replay needs a capture before it");

    if (field.reading() || !value.after.empty()) {
      field.member("after", [&](Field& list) {
        list.bind_each(value.after, [&](Field& item, Case& earlier) {
          bind_case(item, earlier, find_binder);
          item.check(earlier.op == value.op, "op", "must be the op of the case that follows");
          item.check(earlier.after.empty(), "after", "cannot be nested");
        });
      });
    }
    field.optional("choices", value.choices);
  });
}

}  // namespace warpsift
