// PTX as it was written. Every string_view points into the text that was read, which must outlive it.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "emulator/ptx/type.hpp"

namespace warpsift::ptx {

/// A stretch of PTX text that is read only on demand.
struct Excerpt {
  std::string_view text;
  uint32_t line = 1;
};

/// A state space. Instructions that name none use generic addresses.
enum class Space : uint8_t { generic, reg, global, constant, shared, local, param };

/// An operand of an instruction, or one element of an initialiser.
struct Operand {
  enum class Kind : uint8_t {
    name,     ///< `name + value`: a register, variable, label or function.
    integer,  ///< `value`.
    float32,  ///< The bits of a float in `value`.
    float64,  ///< The bits of a double in `value`.
    address,  ///< `[name + value]`; the name may be empty.
    list,     ///< `{parts}` or `(parts)`.
    pair,     ///< `parts[0] | parts[1]`.
  };
  Kind kind = Kind::integer;
  bool negated = false;  ///< Written `!name`.
  std::string_view name;
  uint64_t value = 0;
  std::vector<Operand> parts;
};

/// A declaration of a register, parameter or variable.
struct Variable {
  Space space = Space::reg;
  Type type;
  std::string_view name;
  uint64_t alignment = 1;
  uint64_t bytes = 0;     ///< Zero for an array of unstated size.
  uint32_t numbered = 0;  ///< `%r<5>` declares %r0 to %r4.
  bool external = false;
  Excerpt initializer;  ///< Empty if there is none.
};

/// A line of the CUDA source; `file` is a key of Module::files.
struct SourceLine {
  uint32_t file = 0;
  uint32_t line = 0;
  auto operator<=>(const SourceLine&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// Where an instruction came from, and the line of its own function into which that was inlined.
struct Origin {
  SourceLine innermost;
  SourceLine outermost;
  auto operator<=>(const Origin&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// `@guard opcode.modifier.modifier operands;`
struct Instruction {
  std::optional<Operand> guard;
  std::string_view opcode;
  std::vector<std::string_view> modifiers;  ///< Without their dots.
  std::vector<Operand> operands;
  /// For a load that nvcc widened, a bit for each byte that the source reads.
  uint32_t used_bytes = UINT32_MAX;
  Origin origin;
  /// The line of each .loc since the previous instruction, including those of inlined calls.
  std::vector<SourceLine> lines;
};

/// `name:`, or the jump table `name: .branchtargets targets;`
struct Label {
  std::string_view name;
  std::vector<std::string_view> targets;
};

struct ScopeBegin {};
struct ScopeEnd {};

using Statement = std::variant<Instruction, Label, Variable, ScopeBegin, ScopeEnd>;

/// A kernel or a device function.
struct Function {
  std::string_view name;
  bool kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  uint64_t max_threads = 0;                  ///< From .maxntid or .reqntid; zero if unstated.
  std::array<uint32_t, 3> cluster{1, 1, 1};  ///< From .reqnctapercluster.
  Excerpt body;                              ///< With its braces; empty for a function that is only declared.
};

/// One translation unit.
struct Module {
  uint32_t architecture = 0;  ///< 80 for `.target sm_80`.
  std::map<std::string_view, Function> functions;
  std::map<std::string_view, Variable> variables;
  std::map<uint32_t, std::string_view> files;
};

}  // namespace warpsift::ptx
