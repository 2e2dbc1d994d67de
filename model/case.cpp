#include "model/case.hpp"

namespace warpsift {
namespace {

constexpr int64_t most_launches = 1 << 16;

}  // namespace

void Step::fields(Field& field) {
  field.required("action", action);
  field.optional("real", real_rows);
  field.optional("data", data);
  field.optional("launches", launches, 1);
  field.optional("keeps_workspace", keeps_workspace, false);
  if (real_rows) field.check_range("real", *real_rows, 0, INT32_MAX);
  field.check_range("data", data, 0, INT32_MAX);
  field.check_range("launches", launches, 1, most_launches);
  field.check(launches == 1 || action == Action::launch, "launches", "needs the action launch");
  field.check(!keeps_workspace || (action == Action::launch && launches == 1), "keeps_workspace",
              "needs a single launch");
}

}  // namespace warpsift
