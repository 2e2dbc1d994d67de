// Each file of this folder holds a family of instructions: their handlers, and the function that decodes
// them.
#pragma once

#include "emulator/decoder/decoding.hpp"

namespace warpsift::emulator {

/// Instructions that one function decodes.
struct InstructionFamily {
  void (*decode)(Decoding&);
  bool waits = false;  ///< Its ops wait for other threads, so a guard must become a branch around them.
};

/// Null for an unknown opcode, and for branches and calls, which the translator handles.
const InstructionFamily* find_family(std::string_view opcode);

void decode_integer_arithmetic(Decoding& decoding, ptx::Type type);
void decode_float_arithmetic(Decoding& decoding, ptx::Type type);
void decode_logic(Decoding& decoding);
void decode_shift(Decoding& decoding);
void decode_bit_count(Decoding& decoding);
void decode_bit_field(Decoding& decoding);
void decode_byte_op(Decoding& decoding);
void decode_compare(Decoding& decoding);
void decode_select(Decoding& decoding);
void decode_classify(Decoding& decoding);
void decode_convert(Decoding& decoding);
void decode_move(Decoding& decoding);
void decode_address_space(Decoding& decoding);
void decode_load(Decoding& decoding);
void decode_store(Decoding& decoding);
void decode_async_copy(Decoding& decoding);
void decode_atomic(Decoding& decoding);
void decode_fence(Decoding& decoding);
void decode_grid_dependency(Decoding& decoding);
void decode_memory_barrier(Decoding& decoding);
void decode_copy_arrival(Decoding& decoding);
void decode_async_store(Decoding& decoding);
void decode_bulk_copy(Decoding& decoding);
void decode_matrix_move(Decoding& decoding);
void decode_matrix_product(Decoding& decoding);
void decode_shuffle(Decoding& decoding);
void decode_vote(Decoding& decoding);
void decode_match(Decoding& decoding);
void decode_redux(Decoding& decoding);
void decode_elect(Decoding& decoding);
void decode_active_mask(Decoding& decoding);
void decode_barrier(Decoding& decoding);
void decode_cluster_barrier(Decoding& decoding);
void decode_cluster_address(Decoding& decoding);
void decode_sleep(Decoding& decoding);

/// Emits a call of a function that the driver provides. `places` are the frame offsets of its arguments and
/// result.
void call_system_function(Decoding& decoding, std::string_view name, std::span<const uint64_t> places);

}  // namespace warpsift::emulator
