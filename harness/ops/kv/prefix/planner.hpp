#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "generators/kv/common/storage.hpp"
#include "harness/run/launcher.hpp"
#include "reference/kv/prefix/identity.hpp"
#include "reference/kv/prefix/plan.hpp"

namespace warpsift::kv {

/// The sizes that `reset` announces.
struct PlannerSizes {
  int64_t block_size;
  int64_t blocks;
  int64_t max_requests;
  int64_t max_length;
  int64_t max_tokens;
};

/// Calls the verbs of a kv.prefix target with typed arguments. An answer that cannot be read throws
/// CaseEnded.
class Planner {
 public:
  /// Resets the target.
  Planner(Launcher& launcher, const Contract& contract, const PlannerSizes& sizes);

  const Pool& pool() const { return pool_; }
  /// How many calls it has made, and the last of them.
  int64_t calls() const { return calls_; }
  const Call& last_call() const { return *call_; }

  void add(int64_t request, std::span<const int64_t> tokens, int64_t prompt_length, const Identity& identity,
           int64_t lora_name);
  Plan step(std::span<const int64_t> requests, std::span<const int64_t> budgets);
  /// Has the target's writer store a batch, of which the first `real` tokens are not padding, and checks the
  /// cache.
  std::optional<Failure> write(const Storage& storage, std::span<const int64_t> slots, int64_t real);
  void finish(int64_t request);
  int64_t free_blocks();

 private:
  Call& new_call();

  Launcher& launcher_;
  const Contract& contract_;
  PlannerSizes sizes_;
  Pool pool_;
  Call* call_ = nullptr;
  int64_t calls_ = 0;
};

}  // namespace warpsift::kv
