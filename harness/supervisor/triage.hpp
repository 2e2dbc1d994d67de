#pragma once

#include <deque>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "harness/supervisor/filing.hpp"

namespace warpsift {

/// Turns failures into the report's findings, one for each distinct failure.
///
/// A failure is put down to a known finding if it breaks the same rule and has all the traits that the
/// finding's case needs. Any other is confirmed and shrunk, so a second bug behind the same rule shows as
/// soon as one of its cases lacks a trait of the first. Failures with different statuses are kept apart.
class Triage {
 public:
  explicit Triage(Session& session, Comparison* comparison = nullptr)
      : session_(session), comparison_(comparison), entries_(session.plan().entries.size()) {}

  /// Takes a sighting that stands for `count` failures. Any thread may call it; it waits for the shrinking.
  void add(const Sighting& sighting, int64_t count = 1);

  /// A failure that is new since these findings were accepted is left unshrunk if it would become one of
  /// them.
  void keep_apart_from(std::set<std::string> accepted) { accepted_ = std::move(accepted); }

 private:
  struct Known {
    Traits traits;   // Of its smallest case.
    Traits needed;   // Those of them that the failure had before it was shrunk.
    std::string id;  // Empty for a failure that was dismissed.
    bool minimised = false;
  };
  /// What is known of one rule and status on one entry point.
  struct Kind {
    Failure failure;
    Status status;
    std::vector<Known> known;
    std::set<Traits> looked_at;
    Clock::duration looking{};
  };
  struct PerEntry {
    std::mutex mutex;
    std::vector<Kind> kinds;
  };

  /// The smallest form of a sighting that was put down to `known`, if that proves to be another bug.
  std::optional<Sighting> second_look(Kind& kind, const Known& known, const Sighting& sighting);
  void examine(Kind& kind, const Sighting& sighting, int64_t count);
  void dismiss(const Sighting& sighting, int64_t count);
  /// A worker that has run cases already if one is idle, since a Python target is slow to start.
  std::unique_ptr<Worker> borrow_worker();
  void give_back(std::unique_ptr<Worker> worker);

  Session& session_;
  Comparison* comparison_;
  std::set<std::string> accepted_;
  std::deque<PerEntry> entries_;
  std::mutex idle_mutex_;
  std::unique_ptr<Worker> idle_;
};

}  // namespace warpsift
