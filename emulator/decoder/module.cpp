#include "emulator/decoder/module.hpp"

#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "emulator/decoder/line_coverage.hpp"
#include "emulator/decoder/translate.hpp"
#include "emulator/machine/fault.hpp"
#include "emulator/ptx/reader.hpp"

namespace warpsift::emulator {

Module::Module(std::string_view text, Memory& memory) : syntax_(ptx::read_module(text)), memory_(memory) {}

Module::~Module() {
  for (const auto& [declaration, pointer] : variables_) memory_.release(pointer, Region::variable);
}

std::shared_ptr<const Program> Module::program(const ptx::Function& kernel) {
  std::shared_ptr<const Program>& program = programs_[&kernel];
  if (!program) program = std::make_shared<Program>(translate(*this, kernel));
  return program;
}

void Module::list_lines(const LineVisitor& visit) {
  if (std::exchange(listed_, true)) return;
  std::vector<ptx::SourceLine> lines;
  for (const auto& [name, function] : syntax_.functions)
    std::ranges::copy(ptx::read_source_lines(function), std::back_inserter(lines));
  visit_lines(std::move(lines), visit);
}

void Module::take_run_lines(const LineVisitor& visit) {
  std::vector<ptx::SourceLine> lines;
  for (const auto& [kernel, program] : programs_) {
    if (program) emulator::take_run_lines(*program, [&](ptx::SourceLine line) { lines.push_back(line); });
  }
  visit_lines(std::move(lines), visit);
}

void Module::visit_lines(std::vector<ptx::SourceLine> lines, const LineVisitor& visit) const {
  std::ranges::sort(lines);
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  for (const auto [file, line] : lines) {
    // The compiler gives line 0 to code that belongs to no one line.
    const auto path = syntax_.files.find(file);
    if (path != syntax_.files.end() && line > 0) visit(path->second, line);
  }
}

uintptr_t Module::address_of(const ptx::Variable& variable) {
  if (const auto known = variables_.find(variable.name.data()); known != variables_.end()) {
    return reinterpret_cast<uintptr_t>(known->second);
  }
  if (variable.external)
    unsupported(fmt::format("{} is defined in another unit; build without -rdc", variable.name));
  const std::vector<ptx::Operand> values = ptx::read_initializer(variable);
  auto* bytes = static_cast<std::byte*>(memory_.allocate(variable.bytes, Region::variable));
  if (bytes == nullptr) unsupported(fmt::format("{} does not fit the device", variable.name));
  variables_[variable.name.data()] = bytes;
  memory_.fill(bytes, 0, variable.bytes);

  const size_t width = variable.type.bytes();
  for (size_t i = 0; i < values.size(); ++i) {
    uint64_t bits = 0;  // A function's address stays null: nothing can call through it.
    if (values[i].kind != ptx::Operand::Kind::name) {
      bits = literal_bits(values[i], variable.type);
    } else if (const auto other = syntax_.variables.find(values[i].name); other != syntax_.variables.end()) {
      bits = address_of(other->second) + values[i].value;
    }
    std::memcpy(bytes + i * width, &bits, std::min(width, sizeof bits));
  }
  return reinterpret_cast<uintptr_t>(bytes);
}

uint64_t literal_bits(const ptx::Operand& literal, ptx::Type type) {
  using Kind = ptx::Operand::Kind;
  if (type == ptx::pred) return literal.value != 0 ? all_lanes : 0;
  double value = 0;
  if (literal.kind == Kind::integer) {
    if (type.kind != ptx::Type::ieee) return literal.value;
    value = static_cast<double>(static_cast<int64_t>(literal.value));
  } else if (literal.kind == Kind::float32) {
    if (type.bits != 64) return literal.value;
    value = std::bit_cast<float>(static_cast<uint32_t>(literal.value));
  } else if (literal.kind == Kind::float64) {
    if (type.bits == 64) return literal.value;
    value = std::bit_cast<double>(literal.value);
  } else {
    unsupported("an operand is not a single value");
  }
  return type.bits == 64 ? std::bit_cast<uint64_t>(value)
                         : std::bit_cast<uint32_t>(static_cast<float>(value));
}

std::string readable_name(std::string_view symbol) {
  std::string name(symbol);
  if (!symbol.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return name;
  name = demangled.get();
  if (name.ends_with(')')) {
    size_t open = name.size() - 1;
    for (int depth = 1; depth > 0 && open > 0;) {
      --open;
      depth += (name[open] == ')') - (name[open] == '(');
    }
    name.resize(open);
  }
  if (name.starts_with("void ")) name.erase(0, 5);
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (size_t at = 0; (at = name.find(anonymous)) != std::string::npos;) name.erase(at, anonymous.size());
  return name;
}

}  // namespace warpsift::emulator
