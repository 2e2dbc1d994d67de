// Draws from the same rows again and again.
#pragma once

#include <string>
#include <vector>

#include "harness/run/launcher.hpp"
#include "model/contract.hpp"
#include "reference/sampler/common/chances.hpp"

namespace warpsift::sampler {

/// The sources of randomness that get new values for a launch.
struct Fresh {
  bool seed = false;
  bool offset = false;
  bool but_first_row = false;  ///< The first row keeps its entry of `seeds`.
};

/// A batch of copies of a few rows, each of which ends in a random outcome.
class Redraws {
 public:
  /// The launcher must outlive this.
  Redraws(Launcher& launcher, uint64_t seed, int64_t offset)
      : launcher_(launcher), first_seed_(seed), seed_(seed), offset_(offset) {}
  virtual ~Redraws() = default;

  virtual int64_t height() const = 0;
  /// An upper bound on the chance of any one outcome of that row.
  virtual double likeliest(int64_t row) const = 0;

  /// These launch the batch or replay its graph, and return the outcomes. An outcome that the reference does
  /// not allow ends the case with that failure.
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

/// The height of the batch for `check_randomness`.
inline constexpr int64_t randomness_check_height = 8;

/// Runs the `repeat` check on whatever must change the outcomes: seeds, offsets and uniforms, also in a
/// graph. Returns the case's verdict if counting frequencies afterwards would be pointless.
std::optional<Verdict> check_randomness(Redraws& redraws, const Contract& contract);

/// Such as "tokens 1, 4".
std::string tokens_text(const Bin& bin);

/// Builds the failure of the `distribution` check. `what` names the outcome that was counted, and `draws`
/// what it was counted among.
Failure misdrawn(const char* rule, const std::string& what, const char* draws, Chance chance, Hits seen);

}  // namespace warpsift::sampler
