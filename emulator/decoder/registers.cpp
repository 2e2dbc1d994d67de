// Linear-scan register allocation. Each lane has its own cell in a row, so the liveness of a single thread
// holds under divergence too.
#include <algorithm>
#include <bit>
#include <queue>

#include "emulator/decoder/code.hpp"

namespace warpsift::emulator {
namespace {

/// A set of virtual registers.
class RegisterSet {
 public:
  explicit RegisterSet(size_t registers) : words_((registers + 63) / 64) {}

  void add(size_t index) { words_[index / 64] |= uint64_t{1} << index % 64; }
  void remove(size_t index) { words_[index / 64] &= ~(uint64_t{1} << index % 64); }
  bool operator==(const RegisterSet&) const = default;

  void add(const RegisterSet& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] |= other.words_[i];
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      for (uint64_t bits = words_[i]; bits != 0; bits &= bits - 1) visit(i * 64 + std::countr_zero(bits));
    }
  }

 private:
  std::vector<uint64_t> words_;
};

/// The first and last position at which a register holds a value that matters.
struct Lifetime {
  size_t first = SIZE_MAX;
  size_t last = 0;

  void cover(size_t position) {
    first = std::min(first, position);
    last = std::max(last, position);
  }
};

RegisterSet live_after(const Code& code, const BasicBlock& block,
                       const std::vector<RegisterSet>& live_before) {
  RegisterSet live(code.registers.size());
  if (block.taken != no_block) live.add(live_before[block.taken]);
  if (block.next != no_block) live.add(live_before[block.next]);
  return live;
}

std::vector<RegisterSet> live_before_blocks(const Code& code, const std::vector<BlockId>& order) {
  std::vector<RegisterSet> live_before(code.blocks.size(), RegisterSet(code.registers.size()));
  for (bool changed = true; changed;) {
    changed = false;
    for (auto id = order.rbegin(); id != order.rend(); ++id) {
      const BasicBlock& block = code.blocks[*id];
      RegisterSet live = live_after(code, block, live_before);
      for (auto op = block.ops.rbegin(); op != block.ops.rend(); ++op) {
        for (int i = 0; i < op->results; ++i) {
          const size_t index = op->slot[i] / 2;
          if (op->flow != Flow::guarded || code.registers[index].temporary) live.remove(index);
        }
        for_each_read(*op, [&](Slot slot) { live.add(slot / 2); });
      }
      changed = changed || live != live_before[*id];
      live_before[*id] = std::move(live);
    }
  }
  return live_before;
}

std::vector<Lifetime> lifetimes_of(const Code& code, const std::vector<BlockId>& order,
                                   const std::vector<RegisterSet>& live_before) {
  std::vector<Lifetime> lifetimes(code.registers.size());
  size_t position = 0;
  const auto cover = [&](size_t index) { lifetimes[index].cover(position); };
  for (const BlockId id : order) {
    live_before[id].for_each(cover);
    for (const Op& op : code.blocks[id].ops) {
      ++position;
      for (int i = 0; i < op.results; ++i) cover(op.slot[i] / 2);
      for_each_read(op, [&](Slot slot) { cover(slot / 2); });
    }
    live_after(code, code.blocks[id], live_before).for_each(cover);
  }
  return lifetimes;
}

/// Hands out cells of three sizes; predicates share rows.
class RegisterFile {
 public:
  Slot take(uint32_t bytes) {
    std::vector<Slot>& spare = spare_[bytes];
    if (spare.empty()) {
      const auto added = std::max<uint32_t>(bytes, sizeof(Row));
      for (uint32_t offset = 0; offset < added; offset += bytes) spare.push_back(size_ + offset);
      size_ += added;
    }
    const Slot slot = spare.back();
    spare.pop_back();
    return slot;
  }

  void give_back(Slot slot, uint32_t bytes) { spare_[bytes].push_back(slot); }
  uint32_t rows() const { return size_ / sizeof(Row); }

 private:
  std::map<uint32_t, std::vector<Slot>> spare_;
  uint32_t size_ = Program::scratch_rows * sizeof(Row);
};

}  // namespace

void allocate_registers(Code& code, const std::vector<BlockId>& order, Program& program) {
  const std::vector<RegisterSet> live_before = live_before_blocks(code, order);
  const std::vector<Lifetime> lifetimes = lifetimes_of(code, order, live_before);

  using Event = std::pair<size_t, size_t>;  // A position and a register.
  std::vector<Event> births;
  for (size_t index = 0; index < lifetimes.size(); ++index) {
    if (lifetimes[index].first != SIZE_MAX) births.emplace_back(lifetimes[index].first, index);
  }
  std::ranges::sort(births);

  RegisterFile file;
  std::vector<Slot> slots(code.registers.size());
  std::priority_queue<Event, std::vector<Event>, std::greater<>> deaths;
  for (const auto& [position, index] : births) {
    for (; !deaths.empty() && deaths.top().first < position; deaths.pop()) {
      file.give_back(slots[deaths.top().second], code.registers[deaths.top().second].bytes);
    }
    slots[index] = file.take(code.registers[index].bytes);
    deaths.emplace(lifetimes[index].last, index);
  }

  for (const BlockId id : order) {
    for (Op& op : code.blocks[id].ops) {
      for (int i = 0; i < op.results; ++i) op.slot[i] = slots[op.slot[i] / 2];
      for_each_read(op, [&](Slot& slot) { slot = slots[slot / 2]; });
    }
  }
  program.register_rows = file.rows();
  live_before[0].for_each([&](size_t index) {
    program.read_before_written.emplace_back(slots[index], code.registers[index].bytes);
  });
}

}  // namespace warpsift::emulator
