// What a contract leaves out of its op. Reports list these things, and `probe` tries them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/op.hpp"

namespace warpsift {

/// One thing that an op can test and a contract leaves out.
struct Omission {
  enum class Kind {
    argument,   ///< An optional argument that the entry point lacks.
    dtype,      ///< A dtype of the data or of the indices.
    size,       ///< The values that a limit excludes.
    recompile,  ///< Most values of a size in `recompiles_on`.
    inputs,     ///< An empty batch, or the inputs that one of the op's rules excludes.
    layout,
    allowance,  ///< What the contract forgives: a changed input, or the need for a zeroed workspace.
    promise     ///< Repeatability, batch invariance or capture.
  };

  Kind kind;
  std::string key;     ///< The key under which a target's `left_out` gives the reason.
  std::string phrase;  ///< Such as "the layout far".
  /// Edits a contract so that it includes this. It is empty if that would take a change to the target.
  std::function<void(Contract&)> include = nullptr;
  /// False if including it would test nothing more on this entry point, such as int64 where no argument is an
  /// index.
  bool applies = true;

  /// Whether a report lists it as untested even without a reason.
  bool is_listed() const { return applies && kind != Kind::allowance; }
  /// Whether a complete declaration gives a reason for it.
  bool needs_reason() const { return is_listed() && include != nullptr; }
};

/// Everything that the contract leaves out, in the order of `Omission::Kind`. The rules that exclude inputs
/// are found by drawing a fixed set of small cases, so an op need not declare them. `unguarded` names the
/// outputs that the target allocates itself. warpsift copies those into place, so their dtype and layout test
/// nothing.
std::vector<Omission> omissions(const Op& op, const Contract& contract,
                                const std::vector<std::string>& unguarded = {});

/// The reason, if the op refuses the contract or cannot draw any case under it.
std::optional<std::string> contract_flaw(const Op& op, const Contract& contract);

}  // namespace warpsift
