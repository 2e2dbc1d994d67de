// The reference of sampler.verify, one position at a time. docs/ops/speculation.md derives its bounds.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/names.hpp"
#include "reference/sampler/common/chances.hpp"
#include "reference/sampler/common/rules.hpp"

namespace warpsift::sampler {

/// Whether a mass that equals its threshold is enough.
BOOST_DEFINE_ENUM_CLASS(Edge, reach, exceed, either);

/// What replaces a rejected draft when the target nowhere exceeds the draft's distribution.
BOOST_DEFINE_ENUM_CLASS(EmptyResidual, target, valid_token);

/// A kernel's promises.
struct VerifyRules {
  Edge accept_edge = Edge::exceed;
  Edge draw_edge = Edge::exceed;
  EmptyResidual empty_residual = EmptyResidual::target;
  Summation summation = Summation::tree;
};

/// The decisions on a draft that a correct kernel may make.
struct Decisions {
  bool may_accept;
  bool may_reject;
};

/// The allowed decisions on `token`, which was drawn from `draft`. Without a uniform, only impossible
/// decisions are ruled out.
Decisions allowed_decisions(std::span<const float> target, std::span<const float> draft, int64_t token,
                            std::optional<double> uniform, const VerifyRules& rules);

/// The tokens that may replace a rejected draft, in order.
std::vector<int64_t> replacements(std::span<const float> target, std::span<const float> draft,
                                  std::optional<double> uniform, const VerifyRules& rules);

/// The tokens that may follow the last draft, in order.
std::vector<int64_t> bonuses(std::span<const float> target, std::optional<double> uniform,
                             const VerifyRules& rules);

/// The chance that `token` is accepted.
Chance acceptance(std::span<const float> target, std::span<const float> draft, int64_t token);

/// How often a few runs of tokens replace a rejected draft, or are the bonus. None if nothing has weight.
std::vector<Bin> replacement_bins(std::span<const float> target, std::span<const float> draft,
                                  const VerifyRules& rules);
std::vector<Bin> bonus_bins(std::span<const float> target, const VerifyRules& rules);

/// For a draft that is drawn from `draft`: how often it is accepted, and how often a few runs of tokens are
/// emitted at its position, as the draft or in its place. They follow the target.
Chance acceptance_of_drawn(std::span<const float> target, std::span<const float> draft,
                           const VerifyRules& rules);
std::vector<Bin> emitted_bins(std::span<const float> target, std::span<const float> draft,
                              const VerifyRules& rules);

/// The tokens with the largest probability, in order.
std::vector<int64_t> maxima(std::span<const float> target);

}  // namespace warpsift::sampler
