#include "harness/run/guards.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "harness/run/claims.hpp"
#include "harness/run/elements.hpp"

namespace warpsift {
namespace {

/// The offset of the first byte from `begin` to `end` that is not `filler`.
std::optional<std::size_t> first_touched(const std::byte* bytes, std::size_t begin, std::size_t end,
                                         std::byte filler) {
  // A run is uniform if it equals itself shifted by one, which memcmp finds out fast.
  if (begin >= end ||
      (bytes[begin] == filler && std::memcmp(bytes + begin, bytes + begin + 1, end - begin - 1) == 0)) {
    return std::nullopt;
  }
  return std::find_if(bytes + begin, bytes + end, [=](std::byte byte) { return byte != filler; }) - bytes;
}

/// The emulator and the GPU's own faults use this rule too, so one bug has one id on every device.
Failure stray_write(std::string place) {
  return {Check::memory, "out-of-bounds", fmt::format("the target wrote {}", place), "memory left alone",
          fmt::format("a write {}", place)};
}

std::optional<Failure> changed_gap(const Call& call, const Call::Argument& argument, const std::byte* after) {
  const std::byte filler = argument.role == Role::output ? call.output_fill() : guard;
  std::optional<std::size_t> touched;
  std::size_t gap = 0;
  for_each_run(argument.layout, Rows::all, [&](std::size_t offset, std::size_t bytes) {
    if (!touched) touched = first_touched(after, gap, offset, filler);
    gap = offset + bytes;
  });
  if (!touched) return std::nullopt;
  return stray_write(
      fmt::format("between the elements of {}, at byte {} of its storage", argument.name, *touched));
}

std::optional<Failure> changed_input(const Call& call, const Call::Argument& argument,
                                     const std::byte* before, const std::byte* after) {
  if (std::memcmp(before, after, argument.bytes) == 0) return std::nullopt;
  const auto offset =
      static_cast<std::size_t>(std::mismatch(before, before + argument.bytes, after).first - before);
  const std::string was = element_text(argument.layout.dtype, before, offset);
  const std::string is = element_text(argument.layout.dtype, after, offset);
  const Failure failure{Check::memory, "input-changed",
                        fmt::format("{} is an input, and the call changed it from {} to {}",
                                    element_name(argument.name, argument.layout, offset), was, is),
                        was, is};
  // A host number has no elements to make a claim about.
  if (argument.layout.shape.empty()) return failure;
  const std::size_t start = offset - offset % size_of(argument.layout.dtype);
  return claiming(failure, call, equal_bits(call, element_at(call, after + start), before + start));
}

/// Whether some word of `bytes` bytes consists of poison. Every case pays for this, so it goes through blocks
/// of a fixed length, which the compiler vectorises.
template <class Word>
bool holds_poison_word(const std::byte* first, std::size_t bytes) {
  constexpr std::size_t block = 256;
  constexpr auto poisoned = static_cast<Word>(std::to_integer<uint64_t>(poison) * 0x0101010101010101);
  const auto matches = [=](std::size_t at) {
    Word word = 0;
    std::memcpy(&word, first + at, sizeof word);
    return static_cast<Word>(word == poisoned);
  };
  Word found = 0;
  std::size_t at = 0;
  for (; at + block <= bytes; at += block) {
    for (std::size_t i = 0; i < block; i += sizeof(Word)) found |= matches(at + i);
  }
  for (; at < bytes; at += sizeof(Word)) found |= matches(at);
  return found != 0;
}

/// False only if none of these elements, each `width` bytes wide, is poison.
bool may_hold_poison(const std::byte* first, std::size_t bytes, std::size_t width) {
  if (width == 1) return true;
  return width == 2 ? holds_poison_word<uint16_t>(first, bytes) : holds_poison_word<uint32_t>(first, bytes);
}

}  // namespace

std::optional<Failure> changed_guard_band(const Call& call, bool on_host) {
  const Call::Image& image = on_host ? call.host_image() : call.device_image();
  const Call::Argument* previous = nullptr;
  const auto check_band = [&](const Call::Argument* next) -> std::optional<Failure> {
    const std::size_t begin = previous != nullptr ? previous->start + previous->bytes : 0;
    const std::size_t end = next != nullptr ? next->start : image.bytes;
    const std::optional<std::size_t> touched = first_touched(image.after.data(), begin, end, guard);
    if (!touched) return std::nullopt;
    if (next == nullptr || (previous != nullptr && *touched - begin < end - *touched)) {
      return stray_write(fmt::format("{} bytes past the end of {}", *touched - begin, previous->name));
    }
    return stray_write(fmt::format("{} bytes before the start of {}", end - *touched, next->name));
  };
  for (const Call::Argument& argument : call.arguments()) {
    if (argument.on_host != on_host) continue;
    if (auto failure = check_band(&argument)) return failure;
    previous = &argument;
  }
  return check_band(nullptr);
}

std::optional<Failure> changed_input_or_gap(const Call& call) {
  for (const Call::Argument& argument : call.arguments()) {
    if (argument.found_clean && argument.role == Role::input) continue;
    const Call::Image& image = call.image(argument);
    const std::byte* const after = image.after.data() + argument.start;
    std::optional<Failure> failure;
    if (argument.layout.has_gaps()) failure = changed_gap(call, argument, after);
    if (!failure && argument.role == Role::input) {
      failure = changed_input(call, argument, image.before.data() + argument.start, after);
    }
    if (failure) return failure;
  }
  return std::nullopt;
}

std::vector<PoisonedRun> surviving_poison(const Call& call) {
  std::vector<PoisonedRun> runs;
  for (std::size_t index = 0; index < call.arguments().size(); ++index) {
    const Call::Argument& argument = call.arguments()[index];
    if (argument.role != Role::output || argument.found_clean) continue;
    const std::byte* const after = call.storage_after(argument);
    const auto width = static_cast<std::size_t>(size_of(argument.layout.dtype));
    for_each_run(argument.layout, argument.rows.written, [&](std::size_t offset, std::size_t bytes) {
      if (!may_hold_poison(after + offset, bytes, width)) return;
      for (std::size_t at = offset; at < offset + bytes; at += width) {
        if (after[at] != poison || first_touched(after, at, at + width, poison)) continue;
        if (runs.empty() || runs.back().argument != index || runs.back().end != at)
          runs.push_back({index, at, at});
        runs.back().end += width;
      }
    });
  }
  return runs;
}

std::optional<PoisonedRun> surviving_again(const Call& call, const std::vector<PoisonedRun>& runs) {
  for (const PoisonedRun& run : runs) {
    const Call::Argument& argument = call.arguments()[run.argument];
    const std::byte* const after = call.storage_after(argument);
    const auto width = static_cast<std::size_t>(size_of(argument.layout.dtype));
    for (std::size_t at = run.begin; at < run.end; at += width) {
      if (!first_touched(after, at, at + width, call.output_fill()))
        return PoisonedRun{run.argument, at, at + width};
    }
  }
  return std::nullopt;
}

Failure never_written(const Call& call, const PoisonedRun& run) {
  const Call::Argument& argument = call.arguments()[run.argument];
  const std::byte* const after = call.storage_after(argument);
  Condition written = unwritten(call, element_at(call, after + run.begin));
  written.negated = true;
  return claiming(
      {Check::memory, "unwritten",
       fmt::format("{} was never written", element_name(argument.name, argument.layout, run.begin)),
       "a result", "the poison that it held before the call"},
      call, written);
}

}  // namespace warpsift
