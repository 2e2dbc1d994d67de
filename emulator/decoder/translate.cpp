#include "emulator/decoder/translate.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "emulator/decoder/names.hpp"
#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/ptx/reader.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Operand;

constexpr size_t max_instructions = 1'000'000;  // After inlining.

/// Where a label leads, or the labels of a jump table.
struct Target {
  BlockId block;
  const ptx::Label* label;
};
using Labels = std::map<std::string_view, Target>;

/// One inlined copy of a function.
struct Frame {
  const ptx::Function& function;
  const Frame* caller;
  Names names;
  BlockId after;               ///< Where `ret` leads.
  std::vector<Labels> labels;  ///< Of the open scopes.

  const Target& target(std::string_view name) const {
    for (auto scope = labels.rbegin(); scope != labels.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return found->second;
    }
    unsupported(fmt::format("label {} is not defined", name));
  }
};

class Translator {
 public:
  explicit Translator(Module& module) : module_(module) {}

  Program translate(const ptx::Function& kernel) && {
    program_.name = readable_name(kernel.name);
    for (const char c : kernel.name) program_.name_hash = (program_.name_hash ^ uint8_t(c)) * 0x100000001b3;
    site_of({});

    Frame frame{kernel, nullptr, Names(storage_), code_.add_block()};
    for (const ptx::Variable& parameter : kernel.parameters) {
      frame.names.bind(parameter.name, storage_.place_kernel_parameter(parameter));
    }
    inline_body(frame);
    exit({});

    const std::vector<BlockId> order = order_blocks(code_);
    simplify(code_);
    classify_loads(code_, order);
    allocate_registers(code_, order, program_);
    link_blocks(code_, order, program_);
    return std::move(program_);
  }

 private:
  /// The labels of each scope, in the order in which the scopes open. A branch may come before its label.
  std::vector<Labels> collect_labels(const std::vector<ptx::Statement>& body) {
    std::vector<Labels> scopes;
    std::vector<size_t> open;
    for (const ptx::Statement& statement : body) {
      if (std::holds_alternative<ptx::ScopeBegin>(statement)) {
        open.push_back(scopes.size());
        scopes.emplace_back();
      } else if (std::holds_alternative<ptx::ScopeEnd>(statement)) {
        open.pop_back();
      } else if (const auto* label = std::get_if<ptx::Label>(&statement)) {
        if (!scopes[open.back()].try_emplace(label->name, Target{code_.add_block(), label}).second) {
          unsupported(fmt::format("label {} is defined twice", label->name));
        }
      }
    }
    return scopes;
  }

  void inline_body(Frame& frame) {
    const std::vector<ptx::Statement> body = ptx::read_body(frame.function);
    std::vector<Labels> scopes = collect_labels(body);
    auto next_scope = scopes.begin();
    frame.names.declare({.type = ptx::b32, .name = carry_name});
    for (const ptx::Statement& statement : body) {
      if (const auto* instruction = std::get_if<ptx::Instruction>(&statement)) {
        if (++instructions_ > max_instructions)
          unsupported("the kernel is too long once its calls are inlined");
        translate_or_defer(*instruction, frame);
      } else if (const auto* variable = std::get_if<ptx::Variable>(&statement)) {
        frame.names.declare(*variable);
      } else if (const auto* label = std::get_if<ptx::Label>(&statement)) {
        code_.continue_in(frame.target(label->name).block);
      } else if (std::holds_alternative<ptx::ScopeBegin>(statement)) {
        frame.names.open_scope();
        frame.labels.push_back(std::move(*next_scope++));
      } else {
        frame.names.close_scope();
        frame.labels.pop_back();
      }
    }
    code_.continue_in(frame.after);
  }

  void translate_or_defer(const ptx::Instruction& instruction, Frame& frame) {
    const InstructionFamily* family = find_family(instruction.opcode);
    Op prototype{.site = site_of(instruction.origin)};
    for (const ptx::SourceLine line : instruction.lines) code_.note_line(line);
    code_.note_line(instruction.origin.innermost);
    BlockId skip = no_block;
    if (instruction.guard) {
      const Operand predicate{.kind = Operand::Kind::name, .name = instruction.guard->name};
      Op guarded = prototype;
      guarded.flow = Flow::guarded;
      guarded.guard = Decoding(instruction, prototype, code_, frame.names).source(predicate, ptx::pred);
      guarded.guard_negated = instruction.guard->negated;
      if (instruction.opcode == "bra" || (family != nullptr && !family->waits)) {
        prototype = guarded;
      } else {
        guarded.guard_negated = !guarded.guard_negated;
        code_.branch(guarded, skip = code_.add_block());
      }
    }

    const size_t ops_before = code_.current_ops().size();
    try {
      Decoding decoding(instruction, prototype, code_, frame.names);
      if (family == nullptr) {
        translate_control(decoding, prototype, frame);
      } else {
        family->decode(decoding);
      }
      decoding.finish();
    } catch (const Fault& lack) {
      if (instructions_ > max_instructions) throw;
      if (family != nullptr) code_.current_ops().resize(ops_before);
      defer(instruction, prototype, lack.what());
    }
    if (skip != no_block) code_.continue_in(skip);
  }

  void defer(const ptx::Instruction& instruction, Op op, std::string_view reason) {
    std::string spelling(instruction.opcode);
    for (const std::string_view modifier : instruction.modifiers) spelling += fmt::format(".{}", modifier);
    op.run = unsupported_handler();
    op.immediate = static_cast<int64_t>(program_.notes.size());
    program_.notes.push_back(fmt::format("`{}`: {}", spelling, reason));
    code_.append(op);
  }

  void translate_control(Decoding& decoding, const Op& prototype, Frame& frame) {
    decoding.take("uni");
    const std::string_view opcode = decoding.opcode();
    if (opcode == "bra") {
      const BlockId target = frame.target(decoding.operand(0).name).block;
      prototype.flow == Flow::guarded ? code_.branch(prototype, target) : code_.jump(target);
    } else if (opcode == "brx" && decoding.take("idx")) {
      jump_through_table(decoding, prototype, frame);
    } else if (opcode == "ret") {
      code_.jump(frame.after);
    } else if (opcode == "exit") {
      exit(prototype);
    } else if (opcode == "call") {
      call(decoding, frame);
    } else {
      unsupported("the instruction is not implemented");
    }
  }

  void exit(Op op) {
    op.flow = Flow::exit;
    code_.append(op);
    code_.jump(no_block);
  }

  void jump_through_table(Decoding& decoding, Op branch, const Frame& frame) {
    const Slot index = decoding.source(0, ptx::b32);
    uint64_t entry = 0;
    for (const std::string_view name : frame.target(decoding.operand(1).name).label->targets) {
      branch.guard = decoding.computed(equal_handler(), ptx::pred, {index, decoding.constant(entry++)});
      code_.branch(branch, frame.target(name).block);
    }
    decoding.emit(trap_handler(), {}, {});
  }

  static std::vector<Symbol> call_parameters(const Operand& list, Frame& frame) {
    std::vector<Symbol> symbols;
    for (const Operand& operand : list.parts) {
      const std::optional<Symbol> symbol = frame.names.find(operand.name);
      if (!symbol || symbol->space != ptx::Space::local) unsupported("an argument is not a .param variable");
      symbols.push_back(*symbol);
    }
    return symbols;
  }

  /// `call (results), name, (arguments)`. The callee works on the caller's own .param variables.
  void call(Decoding& decoding, Frame& frame) {
    const size_t name_index = decoding.operand(0).kind == Operand::Kind::list ? 1 : 0;
    const std::vector<Symbol> results = call_parameters(decoding.operand(0), frame);
    std::vector<Symbol> arguments;
    if (decoding.operand_count() > name_index + 1)
      arguments = call_parameters(decoding.operand(name_index + 1), frame);

    const auto found = module_.syntax().functions.find(decoding.operand(name_index).name);
    if (found == module_.syntax().functions.end()) unsupported("calls through pointers are not implemented");
    const ptx::Function& callee = found->second;
    if (callee.results.size() != results.size() || callee.parameters.size() != arguments.size()) {
      unsupported("the call does not match its function");
    }
    if (callee.body.text.empty()) {
      std::vector<uint64_t> places;
      for (const Symbol& symbol : arguments) places.push_back(symbol.place);
      for (const Symbol& symbol : results) places.push_back(symbol.place);
      return call_system_function(decoding, callee.name, places);
    }
    for (const Frame* outer = &frame; outer != nullptr; outer = outer->caller) {
      if (&outer->function == &callee) unsupported("recursion is not implemented");
    }

    Frame inner{callee, &frame, Names(storage_), code_.add_block()};
    for (size_t i = 0; i < results.size(); ++i) inner.names.bind(callee.results[i].name, results[i]);
    for (size_t i = 0; i < arguments.size(); ++i) inner.names.bind(callee.parameters[i].name, arguments[i]);
    inline_body(inner);
  }

  std::string describe(ptx::SourceLine source) const {
    const auto file = module_.syntax().files.find(source.file);
    if (file == module_.syntax().files.end()) return "an unknown line (compile with -lineinfo)";
    return fmt::format("{}:{}", file->second.substr(file->second.rfind('/') + 1), source.line);
  }

  uint16_t site_of(ptx::Origin origin) {
    if (sites_.size() > UINT16_MAX) origin = {};
    const auto [entry, added] = sites_.try_emplace(origin, static_cast<uint16_t>(sites_.size()));
    if (added) {
      std::string text = describe(origin.innermost);
      if (origin.outermost != origin.innermost)
        text += fmt::format(" (inlined at {})", describe(origin.outermost));
      program_.sites.push_back(std::move(text));
    }
    return entry->second;
  }

  Module& module_;
  Program program_;
  Code code_{program_};
  Storage storage_{module_, program_, code_};
  std::map<ptx::Origin, uint16_t> sites_;
  size_t instructions_ = 0;
};

}  // namespace

Program translate(Module& module, const ptx::Function& kernel) {
  return Translator(module).translate(kernel);
}

}  // namespace warpsift::emulator
