#include "harness/worker/target_launcher.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/run/guards.hpp"
#include "harness/worker/reference_instance.hpp"
#include "harness/worker/runtime.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

constexpr DLDevice host{kDLCPU, 0};

/// While this exists, the supervisor blames a crash or a stall on the target.
class InTarget {
 public:
  explicit InTarget(StatusPage& page) : page_(page) {
    ++page_.heartbeat;
    page_.in_target = true;
  }
  ~InTarget() {
    page_.in_target = false;
    ++page_.heartbeat;
  }

 private:
  StatusPage& page_;
};

DLDataType dlpack_type(DType dtype) {
  const auto bits = static_cast<uint8_t>(8 * size_of(dtype));
  if (dtype == DType::bfloat16) return {kDLBfloat, bits, 1};
  // DLPack names these two codes only from version 1.1 on.
  if (dtype == DType::float8_e4m3fn) return {10, bits, 1};
  if (dtype == DType::float8_e5m2) return {12, bits, 1};
  if (dtype == DType::uint8) return {kDLUInt, bits, 1};
  return {static_cast<uint8_t>(is_integer(dtype) ? kDLInt : kDLFloat), bits, 1};
}

/// The last line, which in a traceback is the one that says what happened.
std::string_view last_line(std::string_view text) {
  text = text.substr(0, text.find_last_not_of("\n ") + 1);
  return text.substr(text.rfind('\n') + 1);
}

/// `--timeout` suits the largest cases of `check`. On a CPU, a larger call gets more time in proportion to
/// its tensors.
double timeout_scale_on_cpu(const Call& call) {
  constexpr double usual_bytes = 4 << 20;
  std::size_t bytes = 0;
  for (const Call::Argument& argument : call.arguments()) bytes += argument.scratch ? 0 : argument.bytes;
  return std::max(1.0, static_cast<double>(bytes) / usual_bytes);
}

[[noreturn]] void fail(Failure failure) { throw CaseEnded{Verdict::fail(std::move(failure))}; }

}  // namespace

TargetLauncher::TargetLauncher(const warpsift_target& target, const warpsift_target* references,
                               const Entry& entry, Device& device, Call& call, StatusPage& page,
                               std::function<void()> meanwhile)
    : target_(target),
      references_(references),
      entry_(entry),
      device_(device),
      call_(call),
      page_(page),
      meanwhile_(std::move(meanwhile)),
      on_cpu_(device.info().kind == "cpu"),
      place_(device.stream() != nullptr ? DLDevice{kDLCUDA, 0} : host) {
  instance_ = {target.create(entry.name.c_str(), message_.data(), message_.size() - 1), target.destroy};
  if (!instance_) throw CannotRun(message_.data());
}

void TargetLauncher::add_remark(Verdict& verdict) const {
  if (verdict.failure && !remark_.empty()) verdict.failure->summary += fmt::format(" ({})", remark_);
}

Call& TargetLauncher::new_call() {
  call_.clear();
  return call_;
}

Call& TargetLauncher::new_unread_call() {
  new_call().offer_device([this] { return device_.can_fill(); });
  return call_;
}

void TargetLauncher::launch(const char* verb) {
  if (std::string_view(verb) == "run") add_workspace();
  const bool on_device = place();
  const InTarget in_target(page_);
  conclude(invoke(verb), on_device);
}

void TargetLauncher::burst(int64_t launches) {
  add_workspace();
  // If a launch may overwrite its inputs, they are uploaded again before the next one, in the order of the
  // stream.
  const bool overwrites_inputs = std::ranges::any_of(call_.arguments(), [](const Call::Argument& argument) {
    return argument.role == Role::in_out && !(argument.scratch && argument.fill == poison);
  });
  const bool on_device = place();
  const InTarget in_target(page_);
  int32_t status = invoke("run");
  for (; status == WARPSIFT_OK && launches > 1; --launches) {
    ++page_.heartbeat;
    try {
      if (overwrites_inputs) place();
    } catch (const CannotRun&) {
      // Copies fail once a kernel has faulted.
      conclude(status, on_device);
      throw;
    }
    status = invoke("run");
  }
  conclude(status, on_device);
}

void TargetLauncher::launch_on(std::vector<std::byte>& workspace) {
  workspace.resize(workspace_bytes(), poison);
  const Tensor given = call_.in_out("workspace", Layout::dense(DType::uint8, {std::ssize(workspace)}));
  std::ranges::copy(workspace, given.address());
  const bool on_device = place();
  const InTarget in_target(page_);
  conclude(invoke("run"), on_device);
  std::copy_n(call_.after("workspace").address(), workspace.size(), workspace.begin());
}

void TargetLauncher::capture() {
  add_workspace();
  place();
  const InTarget in_target(page_);
  int32_t status = WARPSIFT_OK;
  std::optional<Failure> failure = device_.capture([&] { status = invoke("run"); });
  // A call that the machine cut short leaves a broken capture, which is no fault of the kernel.
  require_runnable(status);
  if (status == WARPSIFT_ERROR) {
    failure = {Check::graph, "capture",
               fmt::format("the call cannot be captured in a graph: {}", last_line(message_.data())),
               "a graph", message_.data()};
  }
  if (failure) fail(std::move(*failure));
  require_ok(status);
}

void TargetLauncher::replay() {
  add_workspace();
  place();
  const InTarget in_target(page_);
  device_.replay();
  conclude(WARPSIFT_OK, true);
}

schema::ReferenceRunner& TargetLauncher::reference() {
  if (reference_) return *reference_;
  if (entry_.contract.schema->built_in) return reference_.emplace(entry_.contract);
  return reference_.emplace(entry_.contract,
                            open_reference(entry_.contract.schema->name, {references_, &target_}, page_));
}

int64_t TargetLauncher::workspace_bytes() {
  storages_.clear();
  for (const Call::Argument& argument : call_.arguments()) {
    storages_.push_back(argument.on_host ? call_.host_image().before.data() + argument.start : nullptr);
  }
  describe_arguments();
  int64_t bytes = 0;
  int64_t no_dimensions = 0;
  arguments_.push_back({"bytes",
                        WARPSIFT_OUTPUT,
                        {&bytes, host, 0, dlpack_type(DType::int64), &no_dimensions, &no_dimensions, 0}});
  {
    const InTarget in_target(page_);
    require_ok(invoke("workspace"));
  }
  if (bytes < 0)
    fail({Check::error, "refused", "the workspace's size is negative", "a size", std::to_string(bytes)});
  return bytes;
}

void TargetLauncher::add_workspace() {
  if (entry_.contract.workspace == Workspace::none) return;
  call_.workspace(workspace_bytes(), entry_.contract.workspace == Workspace::zeroed ? std::byte{0} : poison);
}

bool TargetLauncher::place() {
  const Call::Image& image = call_.host_image();
  std::copy_n(image.before.data(), image.bytes, image.after.data());
  storages_.clear();
  for (const Call::Argument& argument : call_.arguments()) {
    storages_.push_back(argument.on_host ? image.after.data() + argument.start : nullptr);
  }
  const bool on_device = call_.device_image().bytes > 0;
  if (on_cpu_) page_.call_timeout_scale = timeout_scale_on_cpu(call_);
  if (on_device) device_.upload(call_, storages_);
  describe_arguments();
  return on_device;
}

void TargetLauncher::describe_arguments() {
  // DLPack's shape is not const, and the ABI promises that it is never null.
  static int64_t no_dimensions = 0;
  const auto sizes = [](const Shape& shape) {
    return shape.empty() ? &no_dimensions : const_cast<int64_t*>(shape.data());
  };
  arguments_.clear();
  for (std::size_t i = 0; i < storages_.size(); ++i) {
    const Call::Argument& argument = call_.arguments()[i];
    const Layout& layout = argument.target_layout();
    // As in torch, a tensor without elements has no address.
    const bool has_data = storages_[i] != nullptr && layout.elements() > 0;
    void* const data = has_data ? Tensor(layout, storages_[i]).address() : nullptr;
    arguments_.push_back({argument.name.c_str(),
                          static_cast<int32_t>(argument.role),
                          {data, argument.on_host ? host : place_, static_cast<int>(layout.shape.size()),
                           dlpack_type(layout.dtype), sizes(layout.shape), sizes(layout.strides), 0}});
  }
}

int32_t TargetLauncher::invoke(const char* verb) {
  message_[0] = '\0';
  const warpsift_call call{
      verb, arguments_.data(), arguments_.size(), device_.stream(), message_.data(), message_.size() - 1};
  const int32_t status = target_.call(instance_.get(), &call);
  remark_ = status == WARPSIFT_OK ? message_.data() : "";
  return status;
}

void TargetLauncher::conclude(int32_t status, bool on_device) {
  // A device fault takes precedence, because a target that waits for its kernel reports the fault as an error
  // of its own.
  std::optional<Failure> failure = on_device ? device_.download(call_, meanwhile_) : device_.take_fault();
  if (failure && failure->check != Check::error) fail(std::move(*failure));
  require_ok(status);

  if (!failure) failure = changed_guard_band(call_, true);
  if (!failure && device_.has_bands()) failure = changed_guard_band(call_, false);
  if (!failure) failure = changed_input_or_gap(call_);
  if (failure) fail(std::move(*failure));
}

void TargetLauncher::require_runnable(int32_t status) const {
  if (status == WARPSIFT_OK || status == WARPSIFT_DECLINED) return;
  const std::string message = message_.data();
  const bool on_device = device_.stream() != nullptr && call_.device_image().bytes > 0;
  end_case_if_machine_fault(cuda_error_in(message, on_device), message, device_);
  if (status == WARPSIFT_UNAVAILABLE) throw CaseEnded{{Outcome::not_runnable, {}, message}};
}

void TargetLauncher::require_ok(int32_t status) const {
  if (status == WARPSIFT_OK) return;
  require_runnable(status);
  const std::string message = message_.data();
  if (status == WARPSIFT_DECLINED) throw CaseEnded{{Outcome::declined, {}, message}};
  fail({Check::error, "refused", fmt::format("a valid input was refused: {}", last_line(message)), "a result",
        message});
}

}  // namespace warpsift
