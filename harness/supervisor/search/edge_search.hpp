#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "harness/shared/messages.hpp"
#include "harness/shared/size_constraints.hpp"
#include "harness/supervisor/clock.hpp"
#include "harness/supervisor/search/bisection.hpp"
#include "model/reach.hpp"

namespace warpsift {

/// Finds the points at which each entry point changes how it launches. It hands out probes to any thread.
///
/// Each size is first bisected in the plainest case. Later rounds do so in the other dtypes, with each other
/// size large, and in cases that use more of the op. A round does not wait for the costly probes of the one
/// before.
class EdgeSearch {
  struct Line;

 public:
  /// One case to run, for its signature.
  struct Probe {
    std::size_t entry;
    std::vector<uint8_t> bytes;
    Line* line;
    int64_t value;
  };

  /// `plan` must outlive it. A size is raised no further once a probe takes `longest_probe`.
  EdgeSearch(const Plan& plan, Seconds longest_probe);

  /// The next probe of the bisection that has had the least time; none if all are over or in hand.
  std::optional<Probe> next();
  /// Takes what a probe showed. With no signature it did not run, crashed or hung.
  void conclude(const Probe& probe, std::optional<Signature> signature, Seconds spent);

  /// Adds an edge that a fuzzer learned from a comparison in a kernel. The aim's pin makes the operands
  /// equal.
  void add_threshold(const Seed& threshold);

  /// Whether some size of the entry point has yet to be bisected even once.
  bool in_first_round(std::size_t entry);

  /// The edges from position `cursor` on, which moves to the end, as aims for the fuzzer.
  std::vector<Seed> take(std::size_t& cursor);
  /// By size and value.
  std::vector<PathEdge> edges_of(std::size_t entry);

 private:
  /// One size's bisection, which counts in the size's `step`s. The aim's first pin is that size.
  struct Line {
    std::size_t entry;
    SizeConstraints constraints;
    int64_t step;
    Bisection bisection;
    int round;
    Seconds spent{};
    int64_t cheap = 0;  // The largest value whose probe was quick.
    bool busy = false;
    bool over = false;

    SizeConstraints at(int64_t value) const;
  };
  struct Found {
    std::size_t entry;
    SizeConstraints constraints;
    PathEdge edge;
    std::string kernels;             // The change, without the dtype.
    std::vector<std::string> moved;  // Other sizes that had to change with it.
  };
  struct Progress {
    int round = -1;
    std::map<std::string, int64_t> ceilings;
  };

  void begin_round(std::size_t entry);
  void add_lines(std::size_t entry, const SizeConstraints& base);
  std::vector<PinnedSize> anchors(std::size_t entry) const;
  std::optional<Probe> probe_of(Line& line);
  /// Whether there is no edge yet whose far side is from `below` to `above`, and room for one more.
  bool has_room(std::size_t entry, const std::string& size, int64_t below, int64_t above) const;
  void keep(const Line& line, const Bisection::Edge& edge);

  const Plan& plan_;
  Seconds longest_probe_;
  std::mutex mutex_;
  std::vector<Progress> progress_;
  std::list<Line> lines_;
  std::vector<Found> found_;
};

}  // namespace warpsift
