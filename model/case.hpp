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

/// One use of a kernel. The steps of a case share shapes, addresses and host scalars, as a CUDA graph's
/// replays do.
struct Step {
  Action action = Action::launch;
  std::optional<int64_t>
      real_rows;         ///< The count of real rows, in place of the recipe's; at most the batch's height.
  int64_t data = 0;      ///< 0 for the recipe's data; any other number names a variation of it.
  int64_t launches = 1;  ///< More make a burst: the host waits only for the last.
  bool keeps_workspace = false;  ///< It gets the workspace as the last such step left it.

  void fields(Field& field);
  bool operator==(const Step&) const = default;
};

/// A small recipe that expands to the same tensors on every machine and in every release.
struct Case {
  std::string op;
  std::string note;  ///< For people.
  std::any recipe;   ///< The op's own struct.
  std::vector<Step> steps{Step{}};
  std::vector<Case> after;  ///< Cases that run first, in the same process, for a failure that needs them.
  std::string choices;  ///< In a fuzzing seed, the fuzzer's bytes in hexadecimal. Only a hint for resuming.
  std::shared_ptr<const schema::Schema> schema;  ///< If one defines its op.
};

}  // namespace warpsift
