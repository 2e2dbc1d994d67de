#include "emulator/instructions/catalogue.hpp"

#include <unordered_map>

#include "emulator/instructions/shared_handlers.hpp"

namespace warpsift::emulator {
namespace {

void decode_arithmetic(Decoding& decoding) {
  const ptx::Type type = decoding.take_type();
  type.is_integer() ? decode_integer_arithmetic(decoding, type) : decode_float_arithmetic(decoding, type);
}

/// Hints for caches and profilers.
void decode_hint(Decoding& decoding) { decoding.take_all_starting(""); }

void decode_cache_policy(Decoding& decoding) {
  decoding.take_all_starting("");
  decoding.assign(zero_slot, ptx::b64);
}

void decode_trap(Decoding& decoding) { decoding.emit(trap_handler(), {}, {}); }

}  // namespace

const InstructionFamily* find_family(std::string_view opcode) {
  static const auto families = [] {
    std::unordered_map<std::string_view, InstructionFamily> table;
    const auto add = [&](InstructionFamily family, std::initializer_list<std::string_view> opcodes) {
      for (const std::string_view name : opcodes) table[name] = family;
    };
    add({decode_arithmetic}, {"add", "addc", "sub",   "subc", "mul", "mul24", "mad", "madc", "mad24",
                              "fma", "div",  "rem",   "abs",  "neg", "min",   "max", "sad",  "copysign",
                              "rcp", "sqrt", "rsqrt", "ex2",  "lg2", "sin",   "cos", "tanh"});
    add({decode_logic}, {"and", "or", "xor", "not", "cnot", "lop3"});
    add({decode_shift}, {"shl", "shr", "shf"});
    add({decode_bit_count}, {"popc", "clz", "bfind", "brev", "fns"});
    add({decode_bit_field}, {"bfe", "bfi", "bmsk", "szext"});
    add({decode_byte_op}, {"prmt", "dp4a"});
    add({decode_compare}, {"setp", "set"});
    add({decode_select}, {"selp", "slct"});
    add({decode_classify}, {"testp"});
    add({decode_convert}, {"cvt"});
    add({decode_move}, {"mov"});
    add({decode_address_space}, {"cvta", "isspacep"});
    add({decode_load}, {"ld", "ldu"});
    add({decode_store}, {"st"});
    add({decode_async_copy}, {"cp"});
    add({decode_atomic}, {"atom", "red"});
    add({decode_fence}, {"fence", "membar"});
    add({decode_grid_dependency}, {"griddepcontrol"});
    add({decode_memory_barrier}, {"mbarrier"});
    add({decode_matrix_move, true}, {"ldmatrix", "stmatrix", "movmatrix"});
    add({decode_matrix_product, true}, {"mma"});
    add({decode_shuffle, true}, {"shfl"});
    add({decode_vote, true}, {"vote"});
    add({decode_match, true}, {"match"});
    add({decode_redux, true}, {"redux"});
    add({decode_elect, true}, {"elect"});
    add({decode_barrier, true}, {"bar", "barrier"});
    add({decode_cluster_address}, {"mapa"});
    add({decode_active_mask}, {"activemask"});
    add({decode_sleep}, {"nanosleep"});
    add({decode_trap}, {"trap", "brkpt"});
    add({decode_hint}, {"prefetch", "prefetchu", "applypriority", "discard", "pmevent", "setmaxnreg"});
    add({decode_cache_policy}, {"createpolicy"});
    return table;
  }();
  const auto found = families.find(opcode);
  return found == families.end() ? nullptr : &found->second;
}

}  // namespace warpsift::emulator
