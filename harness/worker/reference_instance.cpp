#include "harness/worker/reference_instance.hpp"

#include <algorithm>
#include <array>
#include <memory>

namespace warpsift {
namespace {

using Message = std::array<char, 8192>;

/// A reference is allowed one timeout for every so many elements, since it may be a loop in Python.
constexpr double elements_per_timeout = 1 << 14;

}  // namespace

schema::CallReference open_reference(const std::string& op,
                                     std::initializer_list<const warpsift_target*> targets,
                                     StatusPage& page) {
  Message refusal{};
  for (const warpsift_target* const target : targets) {
    void* const made = target != nullptr
                           ? target->create(("reference:" + op).c_str(), refusal.data(), refusal.size() - 1)
                           : nullptr;
    if (made == nullptr) continue;
    const std::shared_ptr<void> instance(made, target->destroy);
    return [=, &page](std::span<const warpsift_argument> arguments,
                      int64_t elements) -> schema::ReferenceStatus {
      Message message{};
      const warpsift_call call{"reference", arguments.data(), arguments.size(),
                               nullptr,     message.data(),   message.size() - 1};
      page.reference_of.at(op.copy(page.reference_of.data(), page.reference_of.size() - 1)) = '\0';
      ++page.heartbeat;
      page.reference_timeout_scale = std::max(1.0, static_cast<double>(elements) / elements_per_timeout);
      const int32_t status = target->call(instance.get(), &call);
      page.reference_timeout_scale = 0;
      ++page.heartbeat;
      return {status, message.data()};
    };
  }
  throw schema::Mistake(std::string("cannot be made: ") + refusal.data());
}

}  // namespace warpsift
