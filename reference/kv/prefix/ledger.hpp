// The reference of kv.prefix.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "reference/kv/prefix/identity.hpp"
#include "reference/kv/prefix/plan.hpp"

namespace warpsift::kv {

/// Records which request wrote each slot and which requests read it. It knows nothing of how blocks are
/// found, counted or evicted.
///
/// A token's KV depends on every token before it. So a request may read position p from a slot exactly when
/// the slot was written for position p of a request with the same LoRA adapter and cache salt, and the same
/// tokens and images up to p. Recomputed KV equals cached KV only up to rounding, so a slot that another
/// request is reading must not be written even with the same tokens.
///
/// Between two plans, a planner may move a request onto equal KV elsewhere and free its blocks. So if a write
/// replaces KV that has such a copy, the ledger records a pending overwrite. That becomes a failure only if
/// the reader's next block table still has the slot.
class Ledger {
 public:
  /// What happened to the tokens of the last plan.
  struct TokenCounts {
    int64_t computed = 0;
    int64_t hits = 0;       ///< Skipped, because the cache had them.
    int64_t discarded = 0;  ///< Computed but not stored.
    int64_t evicted = 0;    ///< Stored over KV that nobody was reading.
  };

  /// The slot at which a plan went wrong.
  struct Conflict {
    enum class Kind { collision, overwrite, misread };

    Kind kind;
    int64_t slot;
    int64_t reader;    ///< The request that needs the KV which the slot held, or should hold.
    int64_t position;  ///< The position of that KV in the request.
  };

  /// `texts` has the tokens of every request of the case. A request past the end of `identities` has no
  /// adapter, salt or image.
  Ledger(Pool pool, std::vector<std::vector<int64_t>> texts, TablePadding table_padding,
         std::vector<Identity> identities = {});

  void add(int64_t request);
  void finish(int64_t request);
  /// Plays one forward pass: all its writes, then all its reads. After a failure the ledger is of no further
  /// use.
  std::optional<Failure> apply(const Plan& plan);

  /// How many positions of a request are in the cache.
  int64_t cached(int64_t request) const { return readers_[request].positions; }
  /// Whether a slot in the request's last block table was overwritten, so that it must have moved.
  bool has_pending_overwrite(int64_t request) const { return !pending_[request].empty(); }
  const TokenCounts& token_counts() const { return counts_; }
  int64_t requests() const { return std::ssize(readers_); }
  /// Where a request reads a position from, if that is in the cache.
  std::optional<int64_t> slot_read(int64_t request, int64_t position) const;
  /// Set after a failure, unless `check_plan` found it.
  const std::optional<Conflict>& conflict() const { return conflict_; }

 private:
  /// The last write to a slot.
  struct Entry {
    int64_t request;
    int64_t position;
    int64_t step;
  };

  /// A request's view of the cache.
  struct Reader {
    std::vector<int64_t> blocks;
    int64_t positions = 0;
    int64_t step = 0;  ///< The step whose plan gave this view.
  };

  /// A write over KV that a request was reading. It is a failure unless that request had moved to a copy.
  struct PendingOverwrite {
    int64_t slot;
    int64_t position;
    int64_t step;
    Failure failure;
  };

  int64_t slot_of(const Reader& reader, int64_t position) const;
  bool reads(const Reader& reader, int64_t slot, int64_t position) const;
  bool serves(const Entry& entry, int64_t request, int64_t position) const;
  bool has_copy(int64_t request, const PendingOverwrite& overwrite) const;
  std::optional<Failure> lost_without_copy();
  std::optional<Failure> check_pending_overwrites(int64_t request);
  std::optional<Failure> write(int64_t slot, const Entry& entry, const std::vector<Reader>& earlier);
  std::optional<Failure> read_back(int64_t request);

  Pool pool_;
  TablePadding table_padding_;
  std::vector<ModelInput> inputs_;
  std::vector<std::vector<int64_t>> common_prefix_;  // In tokens, for each pair of requests.
  std::vector<int64_t> live_lengths_;
  std::vector<Reader> readers_;
  std::vector<std::vector<PendingOverwrite>> pending_;  // By request.
  std::vector<std::optional<Entry>> entries_;           // By slot.
  int64_t step_ = 0;
  TokenCounts counts_;
  std::optional<Conflict> conflict_;
};

}  // namespace warpsift::kv
