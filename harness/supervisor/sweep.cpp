#include "harness/supervisor/sweep.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace warpsift {
namespace {

constexpr int64_t batch_size = 25;

/// An entry point ends early once its setbacks add up to this. It has failed by then, and a gate must stay
/// quick.
constexpr int most_setbacks = 100;
constexpr int hang_setback = 20;

}  // namespace

Sweep::Sweep(Session& session, const std::vector<int64_t>& cases, Screen screen)
    : session_(session), screen_(std::move(screen)) {
  for (const int64_t count : cases) lanes_.push_back({std::vector<std::optional<Outcome>>(count), count});
}

int64_t Sweep::cases_wanted() const {
  int64_t total = 0;
  for (const Lane& lane : lanes_) total += std::ssize(lane.outcomes);
  return total;
}

int64_t Sweep::batches() const { return (cases_wanted() + batch_size - 1) / batch_size; }

std::optional<Sweep::Batch> Sweep::next_batch() {
  const std::scoped_lock lock(mutex_);
  for (int64_t misses = 0; misses < std::ssize(lanes_); ++misses) {
    const int64_t number = next_batch_++;
    const auto entry = static_cast<std::size_t>(number % std::ssize(lanes_));
    const int64_t first = number / std::ssize(lanes_) * batch_size;
    if (first < lanes_[entry].limit)
      return Batch{entry, first, std::min(first + batch_size, lanes_[entry].limit)};
  }
  return std::nullopt;
}

void Sweep::work(Worker& worker, const Jobs& jobs) {
  while (!jobs.stopping()) {
    const std::optional<Batch> batch = next_batch();
    if (!batch) return;
    run_batch(worker, *batch, jobs);
  }
}

void Sweep::run_batch(Worker& worker, Batch batch, const Jobs& jobs) {
  const auto pointless = [&] {
    const std::scoped_lock lock(mutex_);
    return jobs.stopping() || batch.first >= lanes_[batch.entry].limit;
  };
  while (batch.first < batch.end && !pointless()) {
    worker.begin({.order = Order::batch,
                  .entry = static_cast<int64_t>(batch.entry),
                  .first = batch.first,
                  .count = batch.end - batch.first},
                 pointless);
    for (bool running = true; running;) {
      const Reply reply = worker.receive();
      reach_.add(reply);
      running = reply.news == News::verdict && !reply.spent;
      // A worker that was killed between two batches has noted no case of this one.
      const int64_t index =
          reply.spent ? std::clamp(worker.page().current().index, batch.first, batch.end - 1) : reply.index;
      note_passes(batch.entry, batch.first, index);
      batch.first = index;
      if (reply.news == News::done) break;
      note_verdict(worker, batch.entry, batch.first++, reply);
      if (reply.verdict->failure || reply.hopeless) worker.answer();
    }
  }
}

void Sweep::note_passes(std::size_t entry, int64_t first, int64_t end) {
  std::fill(lanes_[entry].outcomes.begin() + first, lanes_[entry].outcomes.begin() + end, Outcome::passed);
  done_ += end - first;
}

void Sweep::note_verdict(Worker& worker, std::size_t entry, int64_t index, const Reply& reply) {
  const std::optional<Failure>& failure = reply.verdict->failure;
  std::optional<Sighting> sighting;
  if (failure) sighting = sighting_in(session_, worker, *failure);
  if (sighting && screen_) sighting->status = screen_(*sighting);
  session_.record_reason(entry, reply);

  const std::scoped_lock lock(mutex_);
  Lane& lane = lanes_[entry];
  lane.outcomes[index] = reply.verdict->outcome;
  ++done_;
  if (sighting) {
    Group& group = lane.groups[fmt::format("{} {} {} {}", name_of(sighting->status), name_of(failure->check),
                                           failure->rule, fmt::join(sighting->traits, " "))];
    if (group.indices.empty() || index < group.first.index) group.first = std::move(*sighting);
    group.indices.push_back(index);
  }

  const bool hung = failure && failure->check == Check::hang;
  if (failure && !hung && session_.settings().fail_fast) {
    for (Lane& each : lanes_) each.limit = std::min(each.limit, index + 1);
  }
  if (reply.hopeless || reply.spent || hung) {
    lane.setbacks[index] = reply.hopeless ? most_setbacks : hung ? hang_setback : session_.restart_cost();
    int total = 0;
    for (const auto& [at, cost] : lane.setbacks) {
      total += cost;
      if (total >= most_setbacks) lane.limit = std::min(lane.limit, at + 1);
    }
  }
}

std::vector<std::vector<Sweep::Group>> Sweep::conclude() {
  reach_.publish();
  std::vector<std::vector<Group>> groups(lanes_.size());
  for (std::size_t entry = 0; entry < lanes_.size(); ++entry) {
    Lane& lane = lanes_[entry];
    session_.record([&](Report& report) {
      EntryReport& line = report.entries[entry];
      for (int64_t index = 0; index < lane.limit; ++index) {
        if (lane.outcomes[index]) line.tally.add(*lane.outcomes[index]);
      }
    });
    for (auto& [key, group] : lane.groups) {
      std::erase_if(group.indices, [&](int64_t index) { return index >= lane.limit; });
      if (!group.indices.empty()) groups[entry].push_back(group);
    }
    std::ranges::sort(groups[entry], {}, [](const Group& group) { return group.first.index; });
  }
  return groups;
}

Outcomes Sweep::outcomes(std::size_t entry) const {
  const Lane& lane = lanes_[entry];
  Outcomes outcomes{.cases = std::min(lane.limit, most_outcomes)};
  for (int64_t index = 0; index < outcomes.cases; ++index) {
    if (lane.outcomes[index] != Outcome::passed && lane.outcomes[index] != Outcome::undecided)
      outcomes.not_passed.push_back(index);
  }
  return outcomes;
}

std::string Sweep::shortfall(std::size_t entry) const {
  const Lane& lane = lanes_[entry];
  if (lane.limit == std::ssize(lane.outcomes) || session_.settings().fail_fast) return "";
  return fmt::format("stopped after {} of {} cases", lane.limit, lane.outcomes.size());
}

std::string Sweep::verdict_lines() const {
  std::string lines;
  for (std::size_t entry = 0; entry < lanes_.size(); ++entry) {
    const Lane& lane = lanes_[entry];
    std::map<int64_t, const Failure*> failures;
    for (const auto& [key, group] : lane.groups) {
      for (const int64_t index : group.indices) failures[index] = &group.first.failure;
    }
    for (int64_t index = 0; index < lane.limit; ++index) {
      if (!lane.outcomes[index]) continue;
      const Failure* failure = failures.contains(index) ? failures[index] : nullptr;
      lines += fmt::format("{}\t{}\t{}\t{}\t{}\n", session_.plan().entries[entry].name, index,
                           name_of(*lane.outcomes[index]), failure ? name_of(failure->check) : "-",
                           failure ? failure->rule : "-");
    }
  }
  return lines;
}

}  // namespace warpsift
