#include "harness/op.hpp"

namespace warpsift {

std::shared_ptr<const Op> find_op(std::string_view name) {
  for (const Op& op : all_ops()) {
    if (op.spec.name == name) return {std::shared_ptr<void>(), &op};
  }
  return nullptr;
}

}  // namespace warpsift
