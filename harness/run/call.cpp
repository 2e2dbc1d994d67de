#include "harness/run/call.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "generators/matrix_fill.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

constexpr std::size_t band = guard_band_bytes;

uint64_t hash(const void* data, std::size_t bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(data, bytes, seed);
}

}  // namespace

void Call::clear() {
  arguments_.clear();
  device_.bytes = 0;
  host_.bytes = 0;
  output_fill_ = poison;
  device_can_fill_ = nullptr;
}

Tensor Call::add(Argument argument) {
  Image& image = argument.on_host ? host_ : device_;
  argument.start = std::max(image.bytes, band);
  argument.bytes = static_cast<std::size_t>(argument.layout.storage_bytes());
  const std::size_t end = (argument.start + argument.bytes + 2 * band - 1) / band * band;
  if (end > Arena::capacity) {
    throw CannotRun(fmt::format("the case needs more than {} GiB of tensors", Arena::capacity >> 30));
  }
  image.before.reserve(end);
  image.after.reserve(end);

  std::byte* const storage = image.before.data() + argument.start;
  std::fill(image.before.data() + image.bytes, storage, guard);
  if (argument.role == Role::output) {
    if (!argument.fill) std::fill_n(storage, argument.bytes, poison);
  } else if (argument.layout.has_gaps()) {
    std::fill_n(storage, argument.bytes, guard);
  }
  std::fill(storage + argument.bytes, image.before.data() + end, guard);
  image.bytes = end;
  return before(arguments_.emplace_back(std::move(argument)));
}

Tensor Call::input(std::string_view name, Layout layout) {
  return add({std::string(name), Role::input, std::move(layout), {0, 0}});
}

Tensor Call::in_out(std::string_view name, Layout layout, Rows rows) {
  return add({std::string(name), Role::in_out, std::move(layout), rows});
}

Tensor Call::main_input(std::string_view name, Layout layout, const Contract& contract) {
  return contract.in_place ? in_out(name, std::move(layout)) : input(name, std::move(layout));
}

void Call::output(std::string_view name, Layout layout, Rows rows) {
  Argument argument{std::string(name), Role::output, std::move(layout), rows};
  if (static_cast<std::size_t>(argument.layout.storage_bytes()) >= large_tensor_bytes) argument.fill = poison;
  add(std::move(argument));
}

bool Call::leave_to_device(std::string_view name, const std::function<MatrixFill()>& make_fill) {
  // The layers of a short row cost more than its values, and a launch has a row of blocks for each row.
  constexpr int64_t least_width = 512;
  constexpr int64_t most_height = 65535;
  auto& argument = const_cast<Argument&>(find(name));
  const Shape& shape = argument.layout.shape;
  if (argument.bytes < large_tensor_bytes || shape[1] < least_width || shape[0] > most_height ||
      !device_can_fill_ || !device_can_fill_()) {
    return false;
  }
  argument.matrix_fill = std::make_shared<const MatrixFill>(make_fill());
  return true;
}

void Call::refill_outputs(std::byte fill) {
  output_fill_ = fill;
  for (Argument& argument : arguments_) {
    if (argument.role != Role::output) continue;
    if (argument.fill) {
      argument.fill = fill;
    } else {
      std::fill_n(image(argument).before.data() + argument.start, argument.bytes, fill);
    }
  }
}

void Call::spread(std::string_view name, Layout far) {
  auto& argument = const_cast<Argument&>(find(name));
  if (far == argument.layout || argument.layout.elements() == 0) return;
  if (argument.fill) std::fill_n(device_.before.data() + argument.start, argument.bytes, *argument.fill);
  argument.fill.reset();
  argument.far = std::move(far);
}

void Call::settle(std::string_view name, std::function<bool(const Shape&)> is_settled) {
  auto& argument = const_cast<Argument&>(find(name));
  argument.rows.settled = Rows::all;
  argument.is_settled = std::move(is_settled);
}

void Call::workspace(int64_t bytes, std::byte fill) {
  add({"workspace", Role::in_out, Layout::dense(DType::uint8, {bytes}), {0, 0}, false, fill, true});
}

void Call::integer(std::string_view name, int64_t value) {
  host_input(name, Layout::dense(DType::int64, {})).set_integer({}, value);
}

void Call::number(std::string_view name, double value) {
  host_input(name, Layout::dense(DType::float64, {})).set_number({}, value);
}

Tensor Call::host_input(std::string_view name, Layout layout) {
  return add({std::string(name), Role::input, std::move(layout), {0, 0}, true});
}

void Call::host_output(std::string_view name, Layout layout) {
  add({std::string(name), Role::output, std::move(layout), {0, 0}, true});
}

bool Call::has(std::string_view name) const {
  return std::ranges::find(arguments_, name, &Argument::name) != arguments_.end();
}

const Call::Argument& Call::find(std::string_view name) const {
  const auto found = std::ranges::find(arguments_, name, &Argument::name);
  if (found == arguments_.end()) throw std::logic_error(fmt::format("the call has no argument {}", name));
  return *found;
}

uint64_t Call::digest() const {
  uint64_t digest = 0;
  for (const Argument& argument : arguments_) {
    const Layout& layout = argument.target_layout();
    const std::string_view dtype = name_of(layout.dtype);
    digest = hash(argument.name.data(), argument.name.size(), digest);
    digest = hash(dtype.data(), dtype.size(), digest);
    digest = hash(layout.shape.data(), layout.shape.size() * sizeof(int64_t), digest);
    digest = hash(layout.strides.data(), layout.strides.size() * sizeof(int64_t), digest);
    if (argument.role != Role::output && !argument.fill) {
      digest = hash(image(argument).before.data() + argument.start, argument.bytes, digest);
    }
  }
  return digest;
}

void Call::mirror() const {
  for (const Image* image : {&device_, &host_})
    std::memcpy(image->after.data(), image->before.data(), image->bytes);
  for (const Argument& argument : arguments_) {
    if (argument.fill) std::fill_n(device_.after.data() + argument.start, argument.bytes, *argument.fill);
  }
}

}  // namespace warpsift
