#include "reports/repro/repro.hpp"

#include <fmt/format.h>

#include "model/detail.hpp"

namespace warpsift {

std::optional<std::string> why_no_repro(const Failure& failure) {
  switch (failure.check) {
    case Check::error:
    case Check::crash:
    case Check::padding:
    case Check::graph:
    case Check::repeat:
    case Check::batch:
      return std::nullopt;
    case Check::memory:
      if (failure.rule == "out-of-bounds" || failure.rule == "misaligned") return std::nullopt;
      [[fallthrough]];
    case Check::oracle:
      if (detail_of(failure).claim) return std::nullopt;
      return fmt::format("no one assertion states how it broke the rule {}", failure.rule);
    default:
      return fmt::format("its check is {}, and history, distribution, race and hang findings have none",
                         name_of(failure.check));
  }
}

void PythonEntry::Parameters::fields(Field& field) {
  field.required("names", names);
  field.required("takes_rest", takes_rest);
}

void PythonEntry::fields(Field& field) {
  field.optional("plugin", plugin);
  field.optional("imports", imports);
  field.optional("source", source);
  field.optional("fixture", fixture);
  field.optional("kernel", kernel);
  field.optional("workspace_bytes", workspace_bytes);
  field.optional("is_class", is_class);
  field.optional("needs_gpu", needs_gpu);
  field.optional("arrays", arrays);
  field.optional("returns", returns);
  field.optional("verbs", verbs);
}

}  // namespace warpsift
