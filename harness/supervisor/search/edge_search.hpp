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

/// Finds path edges, which are the sizes at which an entry point changes how it launches its kernels. It
/// hands out probes to any thread.
///
/// Each size is first bisected in the plainest case. Later rounds repeat that in the other dtypes, with each
/// other size large, and in cases that use more of the op. A round does not wait for the slow probes of the
/// round before it.
class EdgeSearch {
  struct Line;

 public:
  /// A case that is run to read its launch signature.
  struct Probe {
    std::size_t entry;
    std::vector<uint8_t> bytes;
    Line* line;
    int64_t value;
  };

  /// `plan` must outlive it. A size is raised no further once a probe takes `longest_probe`.
  EdgeSearch(const Plan& plan, Seconds longest_probe);

  /// The next probe of the bisection that has had the least time. There is none if each bisection is finished
  /// or has a probe running.
  std::optional<Probe> next();
  /// Records the result of a probe. The signature is empty if the probe did not run, crashed or hung.
  void conclude(const Probe& probe, std::optional<Signature> signature, Seconds spent);

  /// Adds an edge that a fuzzer learned from a comparison in a kernel. `threshold` encodes size constraints,
  /// whose first pinned size makes the operands equal.
  void add_threshold(const Seed& threshold);

  /// Whether some size of the entry point has yet to be bisected even once.
  bool in_first_round(std::size_t entry);

  /// The edges from position `cursor` on, encoded as size constraints for the fuzzer. `cursor` moves to the
  /// end.
  std::vector<Seed> take(std::size_t& cursor);
  /// The entry point's edges, sorted by size and value.
  std::vector<PathEdge> edges_of(std::size_t entry);

 private:
  /// The bisection of one size, in units of `step`. That size is the first pinned size of the constraints.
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
    std::string kernels;             // The description of the change, without the dtype.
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
  /// Whether the entry point may get one more edge, and has none for this size whose first value past the
  /// edge is from `below` to `above`.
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
