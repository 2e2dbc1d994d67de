#pragma once

#include <any>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/contract.hpp"
#include "model/field.hpp"
#include "model/names.hpp"

namespace warpsift {

BOOST_DEFINE_ENUM_CLASS(Action, launch, capture, replay);

/// One launch, graph capture or graph replay of a kernel. All steps of a case use the same shapes, addresses
/// and host scalars, as the replays of a CUDA graph do.
struct Step {
  Action action = Action::launch;
  /// Overrides the recipe's count of real rows. It is at most the height of the batch.
  std::optional<int64_t> real_rows;
  int64_t data = 0;      ///< 0 uses the recipe's data. Any other number selects a variation of it.
  int64_t launches = 1;  ///< With more than one, the host waits only for the last launch (a burst).
  /// The launch gets the workspace as the last step with this flag left it.
  bool keeps_workspace = false;

  void fields(Field& field);
  bool operator==(const Step&) const = default;
};

/// One input to an op. It is small, and expands to the same tensors on every machine and in every release.
struct Case {
  std::string op;
  std::string note;  ///< Free text for whoever reads the file.
  std::any recipe;   ///< Holds the op's own recipe type.
  std::vector<Step> steps{Step{}};
  std::vector<Case> after;  ///< Cases that run first, in the same process, for a failure that needs them.
  /// In a saved fuzzing seed, the fuzzer's input in hexadecimal. It is only a hint for resuming a search.
  std::string choices;
  std::shared_ptr<const schema::Schema> schema;  ///< Null unless a schema defines the op.
};

}  // namespace warpsift
