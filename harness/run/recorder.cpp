#include "harness/run/recorder.hpp"

namespace warpsift {
namespace {

std::string elements_of(const Tensor& tensor) {
  const Layout& layout = tensor.layout();
  const int64_t width = size_of(layout.dtype);
  const int64_t length = layout.shape.empty() ? 1 : layout.shape.back();
  const int64_t stride = layout.shape.empty() ? 1 : layout.strides.back();
  std::string bytes;
  for (int64_t line = 0; line < layout.lines(); ++line) {
    const char* const first = tensor.data<const char>() + layout.line_offset(line) * width;
    for (int64_t i = 0; i < length; ++i) bytes.append(first + i * stride * width, width);
  }
  return bytes;
}

}  // namespace

void Recorder::launch(const char* verb) {
  save(verb, CallMode::launch);
  launcher_.launch(verb);
}

void Recorder::capture() {
  save("run", CallMode::capture);
  launcher_.capture();
}

void Recorder::replay() {
  save("run", CallMode::replay);
  launcher_.replay();
}

void Recorder::burst(int64_t launches) {
  save("run", CallMode::other);
  launcher_.burst(launches);
}

void Recorder::launch_on(std::vector<std::byte>& workspace) {
  save("run", workspace.empty() ? CallMode::launch : CallMode::other);
  launcher_.launch_on(workspace);
}

void Recorder::save(const char* verb, CallMode mode) {
  RecordedCall recorded{verb, mode};
  for (const Call::Argument& argument : call_->arguments()) {
    if (argument.scratch) continue;
    recorded.arguments.push_back({argument.name, argument.role, argument.target_layout(), argument.on_host,
                                  argument.far ? argument.far->shape[0] - argument.layout.shape[0] : 0,
                                  argument.role == Role::output ? "" : elements_of(call_->before(argument))});
  }
  save_call(folder_, saved_++, recorded);
}

}  // namespace warpsift
