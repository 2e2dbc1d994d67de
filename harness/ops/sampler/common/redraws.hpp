// Draws from the same rows again and again.
#pragma once

#include <string>
#include <vector>

#include "harness/run/launcher.hpp"
#include "model/contract.hpp"
#include "reference/sampler/common/chances.hpp"

namespace warpsift::sampler {

/// What a launch has that no launch before it had.
struct Fresh {
  bool seed = false;
  bool offset = false;
  bool but_first_row = false;  ///< Of the `seeds`, the first stays.
};

/// A batch of copies of a few rows, each of which ends in a random outcome.
class Redraws {
 public:
  /// The launcher must outlive this.
  Redraws(Launcher& launcher, uint64_t seed, int64_t offset)
      : launcher_(launcher), first_seed_(seed), seed_(seed), offset_(offset) {}
  virtual ~Redraws() = default;

  virtual int64_t height() const = 0;
  /// No one outcome of that row has a greater chance.
  virtual double likeliest(int64_t row) const = 0;

  /// Each gives the outcomes. One that the reference does not allow ends the case with the reference's
  /// failure.
  std::vector<int> launch(Fresh fresh);
  std::vector<int> replay(Fresh fresh);
  /// Captures the call of the last launch.
  void capture();

 protected:
  /// Ends the case if the reference's verdict on a launch is a failure. `rows` says what was copied.
  void require(Verdict verdict, const std::string& rows) const;

 private:
  virtual void fill(Call& call, uint64_t seed, int64_t offset) = 0;
  virtual std::vector<int> outcomes(const Call& call) const = 0;
  const Call& prepare(Fresh fresh);

  Launcher& launcher_;
  uint64_t first_seed_;
  uint64_t seeds_used_ = 0;
  uint64_t seed_;
  int64_t offset_;
};

/// The height for `probe_randomness`.
inline constexpr int64_t probe_height = 8;

/// The `repeat` check on whatever must change the outcomes: seeds, offsets and uniforms, also in a graph.
/// Gives the case's verdict if frequencies are not worth counting after it.
std::optional<Verdict> probe_randomness(Redraws& redraws, const Contract& contract);

/// Such as "tokens 1, 4".
std::string tokens_text(const Bin& bin);

/// The failure of the `distribution` check. `what` got the hits, out of the `draws`.
Failure misdrawn(const char* rule, const std::string& what, const char* draws, Chance chance, Hits seen);

}  // namespace warpsift::sampler
