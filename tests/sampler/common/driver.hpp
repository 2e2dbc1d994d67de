// Drives an op in this process, with a function on the host in place of a target.
#pragma once

#include <any>
#include <functional>
#include <string>
#include <string_view>

#include "harness/op.hpp"

namespace warpsift::sampler::test {

/// Fills the outputs of a call.
using HostKernel = std::function<void(const Call&)>;

/// An op under one contract.
class Driver {
 public:
  Driver(std::string_view op, std::string_view contract_json);
  /// Draws every key of the contract, with limits on `sizes`.
  Driver(std::string_view op, Choices& choices, std::initializer_list<const char*> sizes);

  std::any recipe(std::string_view json) const;
  std::any draw(uint64_t seed, int64_t elements) const;
  std::string text(std::any recipe) const;
  /// The error that reading a recipe gives, or "none".
  std::string error(std::string_view json) const;
  /// Why a recipe is outside the contract, or "inside".
  std::string outside(const std::any& recipe) const;
  uint64_t digest(const std::any& recipe) const;
  /// The rule that `kernel` breaks, or "none".
  std::string broken_rule(const std::any& recipe, const HostKernel& kernel) const;
  /// The first drawn case that `kernel` fails, shrunk to a fixed point, as JSON; or "none".
  std::string repro(const HostKernel& kernel) const;

  const Op& op;
  Contract contract;
};

}  // namespace warpsift::sampler::test
