#include "emulator/decoder/line_coverage.hpp"

#include <utility>

namespace warpsift::emulator {

void take_run_lines(const Program& program, const std::function<void(ptx::SourceLine)>& visit) {
  if (!std::exchange(program.may_have_new_lines, false)) return;
  std::vector<bool> reached(program.flow.size());
  std::vector<int32_t> open{0};
  while (!open.empty()) {
    const int32_t index = open.back();
    open.pop_back();
    if (index < 0 || reached[index]) continue;
    reached[index] = true;

    const FlowBlock& block = program.flow[index];
    if (!std::exchange(block.reported, true)) {
      for (const ptx::SourceLine line : block.lines) visit(line);
    }
    const uint16_t ways = block.branch < 0 ? uint16_t{fell_through} : program.ops[block.branch].hint;
    if ((ways & went_to_target) != 0) open.push_back(block.taken);
    if ((ways & fell_through) != 0) open.push_back(block.next);
  }
}

}  // namespace warpsift::emulator
