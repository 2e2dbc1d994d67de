#include "harness/op.hpp"

namespace warpsift {

const Op* find_op(std::string_view name) {
  for (const Op& op : all_ops()) {
    if (op.spec.name == name) return &op;
  }
  return nullptr;
}

}  // namespace warpsift
