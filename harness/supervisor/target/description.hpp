#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/shared/messages.hpp"

namespace warpsift {

/// An entry point as its target describes it.
struct DescribedEntry {
  Entry entry;
  std::string unavailable;             ///< Why it cannot run here, if it cannot.
  std::vector<std::string> unguarded;  ///< Outputs that the target allocates itself.
  std::optional<int64_t> cases;        ///< The number of cases for `check`, if the usual number is too slow.
  std::map<std::string, std::string> left_out;  ///< The reason for each thing that it leaves untested.
  std::string digest;                           ///< A hash of its code, if the target gives one.
  /// The keyword arguments of its Python decorator that are not part of the contract, as source text.
  std::vector<std::string> keywords;

  /// Reads one item of the description. `defined` holds the ops that the target defines itself.
  void read(Field& field, const std::vector<std::shared_ptr<const Op>>& defined);
};

/// Everything that a target says about itself.
struct Description {
  TargetInfo info;
  std::vector<std::string> notes;
  std::vector<DescribedEntry> entries;
  /// Entry points that are meant for another device, and do not take part in this run.
  std::vector<DescribedEntry> withheld;
};

/// Reads the description in a worker's hello. `target` opens every error message.
Description read_description(const Reply& hello, const std::string& target);

/// Whether two workers' hellos define the same ops with the same schemas.
bool define_same_ops(const Reply& first, const Reply& second, const std::string& target);

/// Applies `--contract KEY=VALUE` to each entry point whose op has the key. Throws InputError if none has.
void override_contracts(std::vector<DescribedEntry>& described_entries, const std::string& assignment);

/// Whether `KEY=VALUE` has a key that contracts of this op have.
bool has_contract_key(const OpSpec& op, const std::string& assignment);

/// A contract as JSON, in the form in which a target declares it.
Json contract_json(const OpSpec& op, const Contract& contract);

}  // namespace warpsift
