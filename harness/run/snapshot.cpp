#include "harness/run/snapshot.hpp"

#include <algorithm>
#include <cstring>

#include "harness/run/elements.hpp"

namespace warpsift {

Snapshot::Snapshot(const Call& call) {
  for (const Call::Argument& argument : call.arguments()) {
    const std::byte* const after = call.storage_after(argument);
    storages_.emplace_back(after, after + (argument.rows.settled > 0 ? argument.bytes : 0));
  }
}

bool Snapshot::is_repeated_by(const Call& call) const {
  for (std::size_t i = 0; i < call.arguments().size(); ++i) {
    const Call::Argument& argument = call.arguments()[i];
    if (argument.role == Role::input || argument.scratch || argument.bytes == 0) continue;
    if (storages_[i].size() != argument.bytes ||
        std::memcmp(storages_[i].data(), call.storage_after(argument), argument.bytes) != 0) {
      return false;
    }
  }
  return true;
}

std::optional<Snapshot::Difference> Snapshot::first_difference(const Call& call) const {
  std::optional<Difference> difference;
  for (std::size_t i = 0; i < storages_.size() && !difference; ++i) {
    if (storages_[i].empty()) continue;
    const Call::Argument& argument = call.arguments()[i];
    const std::byte* const then = storages_[i].data();
    const std::byte* const now = call.storage_after(argument);
    const auto width = static_cast<std::size_t>(size_of(argument.layout.dtype));
    for_each_run(argument.layout, argument.rows.settled, [&](std::size_t offset, std::size_t bytes) {
      if (difference || std::memcmp(then + offset, now + offset, bytes) == 0) return;
      for (std::size_t at = offset; at < offset + bytes && !difference; at += width) {
        if (std::memcmp(then + at, now + at, width) == 0) continue;
        if (argument.is_settled && !argument.is_settled(element_index(argument.layout, at))) continue;
        difference = {
            element_name(argument.name, argument.layout, at), element_text(argument.layout.dtype, then, at),
            element_text(argument.layout.dtype, now, at), argument.name, element_index(argument.layout, at)};
      }
    });
  }
  return difference;
}

}  // namespace warpsift
