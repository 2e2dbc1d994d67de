// A kernel decoded for the interpreter.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "emulator/ptx/syntax.hpp"

namespace warpsift::emulator {

class Block;
struct Op;
struct Warp;

inline constexpr int warp_size = 32;

/// One bit for each lane of a warp.
using Mask = uint32_t;
inline constexpr Mask all_lanes = ~Mask{0};

/// The byte offset of an operand's row: in the warp's registers, or in the program's constants if it is odd.
/// A row holds 32 values of 32 or 64 bits, or a predicate's Mask.
using Slot = uint32_t;
inline constexpr Slot zero_slot = 1;  ///< Every program's first constant is a row of zeros.
constexpr bool is_constant(Slot slot) { return (slot & 1) != 0; }

/// Executes an op for some lanes of a warp.
using Handler = void (*)(const Op&, Warp&, Mask);

/// What an op does to the flow of control.
enum class Flow : uint8_t {
  plain,       ///< Runs its handler.
  guarded,     ///< Runs its handler for the lanes that pass the guard.
  collective,  ///< Runs its handler once the lanes named by its last slot have all arrived.
  await,       ///< Runs its handler until that gives a predicate that is false in all lanes.
  barrier,     ///< Waits for other warps; see BarrierSlot.
  branch,      ///< Lanes that pass the guard go to the op at index `immediate`.
  jump,        ///< All lanes go to the op at index `immediate`.
  exit,
};

/// Which slot holds what in a collective op. All have one layout, so lanes can meet from different ops.
enum CollectiveSlot {
  collective_result,
  collective_predicate,
  collective_a,
  collective_b,
  collective_c,
  collective_members
};

/// Which slot holds what in a barrier op, whose `mode` is a BarrierMode.
enum BarrierSlot { barrier_result, barrier_id, barrier_threads, barrier_vote };
enum BarrierMode : uint8_t { barrier_sync, barrier_arrive, barrier_count, barrier_all, barrier_any };

/// The bits of an access's `order`. An ordinary access has none.
enum MemoryOrder : uint8_t {
  strong = 1,  ///< Volatile, relaxed or atomic, so it may race.
  acquiring = 2,
  releasing = 4,
  block_scoped = 8,
  uncached = 16,  ///< A load that bypasses the L1 cache.
  polling = 32,   ///< A load with which a loop may be waiting.
  shuffled = 64,  ///< See Stamp::shuffled_read.
  peeking = 128,  ///< See Stamp::peek.
};

/// The directions that a branch has ever taken, as bits.
enum Ways : uint16_t { went_to_target = 1, fell_through = 2 };

/// One step of a warp. A PTX instruction becomes one op, or a few.
struct Op {
  static constexpr int max_slots = 6;

  Handler run = nullptr;
  Flow flow = Flow::plain;
  uint8_t results = 0;  ///< The first slots are written; the others are read.
  uint8_t mode = 0;     ///< Its meaning depends on the handler.
  ptx::Space space = ptx::Space::generic;
  uint8_t order = 0;  ///< Bits of MemoryOrder.
  bool wide = false;  ///< Its address, or a collective's operand, has 64 bits.
  bool guard_negated = false;
  bool loads : 1 = false;    ///< Its results come from memory, at the address in the next slot.
  bool updates : 1 = false;  ///< It is an atomic update, at the address in slot 1.
  bool pure : 1 = false;     ///< It has no effect besides its results.
  bool aligned : 1 = false;  ///< A barrier that all lanes of a warp must reach at this very op.
  mutable bool touches_written : 1 = false;  ///< It has touched an allocation that its launch wrote.
  std::array<Slot, max_slots> slot{zero_slot, zero_slot, zero_slot, zero_slot, zero_slot, zero_slot};
  Slot guard = zero_slot;
  uint16_t site = 0;  ///< Index into Program::sites.
  /// A cache: an access's last allocation, a branch's Ways or a comparison's record.
  mutable uint16_t hint = 0;
  int64_t immediate = 0;    ///< An address offset, a branch target or an index into Program::notes.
  Handler inner = nullptr;  ///< The real handler, when `run` only sets the rounding mode around it.
};

/// 128 bytes that vector instructions can load without crossing a cache line.
struct alignas(64) Row {
  std::array<uint32_t, warp_size> words;
};

/// A __shared__ variable. Each has its own window of addresses, so that an overrun reaches no other.
struct SharedArray {
  /// A shared address holds an offset, a window and, if it names a block of the cluster, that rank plus one.
  static constexpr int window_bits = 19;
  static constexpr int rank_shift = 27;
  std::string name;
  uint32_t offset = 0;  ///< In the block's shared memory.
  uint32_t bytes = 0;
  uint32_t skew = 0;  ///< Its offset in its window, chosen so that it is aligned no more than it declares.
};

/// A kernel argument's place in the parameter buffer.
struct Parameter {
  uint32_t offset = 0;
  uint32_t bytes = 0;
};

/// A basic block as the PTX had it, even if none of its ops is left.
struct FlowBlock {
  std::vector<ptx::SourceLine> lines;
  int32_t branch = -1;  ///< The op that ends it, if that is a branch.
  int32_t taken = -1;   ///< Indices into Program::flow.
  int32_t next = -1;
  mutable bool reported = false;
};

/// Everything about a kernel that does not change between launches.
struct Program {
  /// Window 0 is empty, and window 1 is the launch's dynamic shared memory.
  static constexpr uint32_t dynamic_window = 1;
  /// The first registers are scratch space: two rows for each slot of an op.
  static constexpr uint32_t scratch_rows = 2 * Op::max_slots;

  std::string name;  ///< Demangled.
  uint64_t name_hash = 0;
  std::vector<Op> ops;
  std::vector<Row> constants;
  uint32_t register_rows = 0;
  std::vector<std::pair<Slot, uint32_t>> read_before_written;  ///< The slots and sizes of such registers.
  std::vector<Parameter> parameters;
  uint32_t parameter_bytes = 0;
  std::vector<SharedArray> shared_windows{{}, {"dynamic shared memory"}};
  uint32_t static_shared_bytes = 0;  ///< As a GPU counts them. Here the arrays may lie further apart.
  uint32_t local_bytes = 0;
  std::vector<std::string> sites;  ///< Source lines, as messages give them.
  std::vector<std::string> notes;  ///< Why an op is unsupported.
  std::vector<FlowBlock> flow;     ///< For line coverage. The first is the entry.
  mutable bool launched = false;
  mutable bool may_have_new_lines = false;  ///< It may have run new lines since they were last taken.
};

}  // namespace warpsift::emulator
