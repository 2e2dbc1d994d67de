#include "harness/run/alone.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "harness/run/claims.hpp"
#include "harness/run/elements.hpp"

namespace warpsift {
namespace {

/// A copy of a stretch, which outlives its call.
struct SavedStretch {
  std::string_view tensor;
  Layout layout;
  std::size_t offset;  ///< In bytes, from the start of the tensor's storage.
  std::vector<std::byte> bytes;
};

/// What one row of the batch was given, and what it gave.
struct SavedRow {
  int64_t row;
  std::vector<SavedStretch> carried;
  std::vector<SavedStretch> results;
};

/// A view of an argument, before the call or after it.
using View = Tensor (Call::*)(std::string_view) const;

/// One row of each named argument that the call has.
std::vector<Stretch> stretches_of(const Call& call, View view, const std::vector<std::string_view>& names,
                                  int64_t row) {
  std::vector<Stretch> stretches;
  for (const std::string_view name : names) {
    if (!call.has(name)) continue;
    const Tensor tensor = (call.*view)(name);
    const Layout& layout = tensor.layout();
    if (layout.shape.size() == 1) {
      stretches.push_back({name, tensor.address({row}), 1});
      continue;
    }
    const int64_t lines = layout.lines() / layout.shape[0];
    for (int64_t line = row * lines; line < (row + 1) * lines; ++line)
      stretches.push_back(
          {name, tensor.address() + layout.line_offset(line) * size_of(layout.dtype), layout.shape.back()});
  }
  return stretches;
}

std::vector<SavedStretch> saved_from(const Call& call, View view, const std::vector<Stretch>& stretches) {
  std::vector<SavedStretch> saved;
  for (const auto& [name, first, count] : stretches) {
    const Tensor tensor = (call.*view)(name);
    const int64_t width = size_of(tensor.dtype());
    saved.push_back({name,
                     tensor.layout(),
                     static_cast<std::size_t>(first - tensor.address() + tensor.layout().offset * width),
                     {first, first + count * width}});
  }
  return saved;
}

void carry_over(const BatchOfRows& batch, const SavedRow& saved, const Call& alone) {
  const std::vector<Stretch> places = stretches_of(alone, &Call::before, batch.carried, 0);
  for (std::size_t i = 0; i < places.size(); ++i) std::ranges::copy(saved.carried[i].bytes, places[i].first);
}

/// Fails at the first result that differs between the two launches. The caller adds the numbers of the calls
/// to the witness.
std::optional<Verdict> first_changed(const std::vector<SavedStretch>& batched, const Call& call,
                                     const std::vector<Stretch>& alone) {
  for (std::size_t i = 0; i < batched.size(); ++i) {
    const SavedStretch& then = batched[i];
    if (then.bytes.empty() || std::memcmp(then.bytes.data(), alone[i].first, then.bytes.size()) == 0)
      continue;
    const auto at = static_cast<std::size_t>(
        std::mismatch(then.bytes.begin(), then.bytes.end(), alone[i].first).second - alone[i].first);
    const std::string expected = element_text(then.layout.dtype, alone[i].first, at);
    const std::string actual = element_text(then.layout.dtype, then.bytes.data(), at);
    Verdict verdict = Verdict::fail(
        {Check::batch, "row-alone",
         fmt::format("{} is {} in this batch, but {} when its row is launched alone",
                     element_name(then.tensor, then.layout, then.offset + at), actual, expected),
         expected, actual});
    verdict.witness = {.tensor = std::string(then.tensor),
                       .index = element_index(then.layout, then.offset + at),
                       .control_index = element_at(call, alone[i].first + at).index};
    return verdict;
  }
  return std::nullopt;
}

}  // namespace

decltype(BatchOfRows::results) rows_of(std::vector<std::string_view> outputs) {
  return [outputs = std::move(outputs)](const Call& call, int64_t row, bool /*alone*/) {
    return stretches_of(call, &Call::after, outputs, row);
  };
}

Verdict check_rows_alone(const BatchOfRows& batch, Launcher& launcher, Features& features) {
  features.note("row alone");
  if (batch.real_rows == 0) return Verdict::pass();
  Call& whole = launcher.new_unread_call();
  batch.expand(whole);
  launcher.launch("run");
  const int64_t whole_call = launcher.latest_call();
  std::vector<SavedRow> rows;
  for (const int64_t row : std::set<int64_t>{0, batch.real_rows / 2, batch.real_rows - 1}) {
    if (!batch.has_result(row)) continue;
    rows.push_back({row,
                    saved_from(whole, &Call::before, stretches_of(whole, &Call::before, batch.carried, row)),
                    saved_from(whole, &Call::after, batch.results(whole, row, false))});
  }

  for (const SavedRow& saved : rows) {
    Call& alone = launcher.new_call();
    batch.expand_alone(saved.row, alone);
    carry_over(batch, saved, alone);
    launcher.launch("run");
    if (auto verdict = first_changed(saved.results, alone, batch.results(alone, 0, true))) {
      verdict->witness.call = whole_call;
      verdict->witness.control = launcher.latest_call();
      return std::move(*verdict);
    }
  }
  return Verdict::pass();
}

}  // namespace warpsift
