#include "reference/kv/prefix/ledger.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace warpsift::kv {
namespace {

using fmt::format;

std::string place(const Pool& pool, int64_t slot) {
  return format("block {}, offset {}", slot / pool.block_size, slot % pool.block_size);
}

std::string kv_of(int64_t request, int64_t position) {
  return format("position {} of request {}", position, request);
}

}  // namespace

Ledger::Ledger(Pool pool, std::vector<std::vector<int64_t>> texts, TablePadding table_padding,
               std::vector<Identity> identities)
    : pool_(pool),
      table_padding_(table_padding),
      live_lengths_(texts.size()),
      readers_(texts.size()),
      pending_(texts.size()),
      entries_(pool.slots()) {
  identities.resize(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i)
    inputs_.push_back({std::move(texts[i]), std::move(identities[i])});
  for (const ModelInput& input : inputs_) {
    auto& lengths = common_prefix_.emplace_back();
    for (const ModelInput& other : inputs_) lengths.push_back(shared_positions(input, other));
  }
}

void Ledger::add(int64_t request) { live_lengths_[request] = std::ssize(inputs_[request].tokens); }

void Ledger::finish(int64_t request) {
  live_lengths_[request] = 0;
  readers_[request] = {};
  pending_[request].clear();
}

std::optional<Failure> Ledger::apply(const Plan& plan) {
  if (auto failure = check_plan(plan, pool_, live_lengths_, table_padding_)) return failure;
  ++step_;
  counts_ = {};
  for (const int64_t request : plan.preempted) {
    readers_[request] = {};
    pending_[request].clear();
  }

  const std::vector<Reader> earlier = readers_;
  for (int64_t index = 0; index < std::ssize(plan.rows); ++index) {
    const Row& row = plan.rows[index];
    const auto blocks = plan.table_row(index).first((row.end() + pool_.block_size - 1) / pool_.block_size);
    counts_.hits += std::max<int64_t>(0, row.start - cached(row.request));
    readers_[row.request] = {{blocks.begin(), blocks.end()}, row.end(), step_};
  }

  for (const Row& row : plan.rows) {
    for (int64_t position = row.start; position < row.end(); ++position) {
      const int64_t slot = plan.slots[counts_.computed++];
      if (!pool_.keeps(slot)) {
        ++counts_.discarded;
      } else if (auto failure = write(slot, {row.request, position, step_}, earlier)) {
        return failure;
      }
    }
  }
  if (auto failure = lost_without_copy()) return failure;
  for (const Row& row : plan.rows) {
    if (auto failure = check_pending_overwrites(row.request)) return failure;
    if (auto failure = read_back(row.request)) return failure;
  }
  return std::nullopt;
}

std::optional<int64_t> Ledger::slot_read(int64_t request, int64_t position) const {
  return position < cached(request) ? std::optional(slot_of(readers_[request], position)) : std::nullopt;
}

int64_t Ledger::slot_of(const Reader& reader, int64_t position) const {
  return reader.blocks[position / pool_.block_size] * pool_.block_size + position % pool_.block_size;
}

bool Ledger::reads(const Reader& reader, int64_t slot, int64_t position) const {
  return position < reader.positions && slot_of(reader, position) == slot;
}

bool Ledger::serves(const Entry& entry, int64_t request, int64_t position) const {
  return entry.position == position && common_prefix_[entry.request][request] > position;
}

/// Whether another block holds a copy of the overwritten KV, to which the request could have moved.
bool Ledger::has_copy(int64_t request, const PendingOverwrite& overwrite) const {
  for (int64_t slot = overwrite.slot % pool_.block_size; slot < pool_.slots(); slot += pool_.block_size) {
    if (slot != overwrite.slot && entries_[slot] && serves(*entries_[slot], request, overwrite.position))
      return true;
  }
  return false;
}

/// Fails if this step overwrote KV that has no copy, since its reader then has nowhere to move.
std::optional<Failure> Ledger::lost_without_copy() {
  for (int64_t request = 0; request < requests(); ++request) {
    for (const PendingOverwrite& overwrite : pending_[request]) {
      if (overwrite.step != step_ || has_copy(request, overwrite)) continue;
      conflict_ = {Conflict::Kind::overwrite, overwrite.slot, request, overwrite.position};
      return overwrite.failure;
    }
  }
  return std::nullopt;
}

/// Fails if the request's new block table still has a slot with a pending overwrite.
std::optional<Failure> Ledger::check_pending_overwrites(int64_t request) {
  for (PendingOverwrite& overwrite : std::exchange(pending_[request], {})) {
    // A request that stores the position anew may have been given the freed block again.
    const Entry& entry = *entries_[overwrite.slot];
    if (!reads(readers_[request], overwrite.slot, overwrite.position) ||
        (entry.request == request && entry.step == step_))
      continue;
    conflict_ = {Conflict::Kind::misread, overwrite.slot, request, overwrite.position};
    overwrite.failure.summary =
        format("request {} has not moved, yet in an earlier step {}", request, overwrite.failure.summary);
    return std::move(overwrite.failure);
  }
  return std::nullopt;
}

std::optional<Failure> Ledger::write(int64_t slot, const Entry& entry, const std::vector<Reader>& earlier) {
  const std::optional<Entry> old = std::exchange(entries_[slot], entry);
  if (!old) return std::nullopt;
  if (old->step == step_) {
    const std::string both =
        format("{} and {}", kv_of(old->request, old->position), kv_of(entry.request, entry.position));
    conflict_ = {Conflict::Kind::collision, slot, old->request, old->position};
    return rule_failure("write_collision", format("{} both go to {} in one batch", both, place(pool_, slot)),
                        "one token in a slot", both);
  }

  // Every read has passed `read_back`. So a slot with no pending overwrite is read at its entry's position or
  // not at all.
  for (int64_t other = 0; other < std::ssize(readers_); ++other) {
    if (other == entry.request || !reads(earlier[other], slot, old->position) ||
        !reads(readers_[other], slot, old->position)) {
      continue;
    }
    if (std::ranges::count(pending_[other], slot, &PendingOverwrite::slot) > 0) continue;
    const bool inherited = contains(earlier[entry.request].blocks, slot / pool_.block_size);
    const auto [rule, how] =
        !serves(*old, entry.request, entry.position) ? std::pair{"live_block_reused", "their KV differs"}
        : inherited ? std::pair{"inherited_block_rewritten", "it inherited that block from an earlier step"}
                    : std::pair{"matched_block_rewritten", "it has just matched that block"};
    Failure failure =
        rule_failure(rule,
                     format("request {} writes position {} to {}, which request {} is reading; {}",
                            entry.request, entry.position, place(pool_, slot), other, how),
                     format("{} keeps {}", place(pool_, slot), kv_of(old->request, old->position)),
                     format("overwritten with {}", kv_of(entry.request, entry.position)));
    if (readers_[other].step == step_) {
      conflict_ = {Conflict::Kind::overwrite, slot, other, old->position};
      return failure;
    }
    pending_[other].push_back({slot, old->position, step_, std::move(failure)});
  }
  ++counts_.evicted;
  return std::nullopt;
}

std::optional<Failure> Ledger::read_back(int64_t request) {
  for (int64_t position = 0; position < cached(request); ++position) {
    const int64_t slot = slot_of(readers_[request], position);
    const std::optional<Entry>& entry = entries_[slot];
    if (entry && serves(*entry, request, position)) continue;

    std::string found = entry ? kv_of(entry->request, entry->position) : "nothing yet";
    if (entry && entry->position == position)
      found += ", whose " + difference_text(inputs_[entry->request], inputs_[request]);
    conflict_ = {Conflict::Kind::misread, slot, request, position};
    return rule_failure("read_back",
                        format("request {} reads position {} from {}, which holds {}", request, position,
                               place(pool_, slot), found),
                        format("KV for the first {} tokens of request {}", position + 1, request), found);
  }
  return std::nullopt;
}

}  // namespace warpsift::kv
