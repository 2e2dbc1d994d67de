// The definition of dispatcher.route: which experts a token may get, and with what weights.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "model/dtype.hpp"

namespace warpsift::dispatcher {

/// The interval of values that a correct kernel may compute, given its rounding errors.
struct Range {
  double low = 0;
  double high = 0;

  bool holds(double value) const { return low <= value && value <= high; }
};

/// A router's settings, and the arithmetic that its contract declares.
struct Gate {
  bool sigmoid = false;
  std::span<const float> bias;  ///< Empty if there is none.
  int64_t groups = 1;
  int64_t kept_groups = 1;
  int64_t group_terms = 1;  ///< A group's score is the sum of this many of its highest keys.
  bool renormalize = false;
  double scale = 1;
  /// The engine applies `scale` to the layer's output, so the router's weights are `scale` times smaller.
  bool scaled_later = false;
  double shared_scale = 1;
  /// A shared expert's weight starts from the sum of the routed weights, and not from 1.
  bool shares_routed_sum = false;

  bool ranks_logits = false;         ///< Without a bias, an expert's key is its logit.
  bool absolute_error = false;       ///< A small score may be the difference of two larger numbers.
  bool masked_key_may_fall = false;  ///< The key of a logit of -inf may be anything up to its bias.
  DType working = DType::float32;
  DType weight_dtype = DType::float32;  ///< The working dtype of weights. It is no wider than `working`.
};

/// Whether a row has scores: no NaN, no +inf, and a finite logit.
bool has_scores(std::span<const float> logits);

/// An expert that was left out although it must come before one that was chosen.
struct Misranking {
  int64_t chosen;
  int64_t passed_over;
};

/// One token's scores, each as a `Range`. The logits must satisfy `has_scores`, and they and the gate must
/// outlive the object. Every argument called `chosen` is a list of distinct experts.
class RoutedRow {
 public:
  RoutedRow(const Gate& gate, std::span<const float> logits);

  /// The number by which experts are ranked: the score plus the bias.
  Range key(int64_t expert) const { return keys_[expert]; }
  Range group_score(int64_t group) const { return group_scores_[group]; }
  int64_t group_of(int64_t expert) const { return expert / (std::ssize(keys_) / gate_.groups); }
  /// Whether two experts have the same logit and bias, and so the same key in any arithmetic.
  bool exactly_tied(int64_t a, int64_t b) const;

  /// One correct choice of experts, in descending order of their keys.
  std::vector<int64_t> best(int64_t top_k) const;
  /// Whether the groups of these experts can all be among the kept ones.
  bool groups_allow(std::span<const int64_t> chosen) const;
  /// A better expert that was left out, if these are not the best of the kept groups. `groups_allow` must
  /// hold.
  std::optional<Misranking> misranking(std::span<const int64_t> chosen) const;
  /// Whether rounding could give the last slot to another expert that is not exactly tied with the chosen
  /// one.
  bool close_call(std::span<const int64_t> chosen) const;
  /// Whether every right choice of `top_k` experts is free of close calls, and so is the choice of groups.
  bool is_clear(int64_t top_k) const;

  /// Whether renormalising these experts' scores may divide by 0.
  bool may_underflow(std::span<const int64_t> chosen) const;
  std::vector<Range> weights(std::span<const int64_t> chosen) const;
  /// The weight of each shared expert.
  Range shared_weight(std::span<const int64_t> chosen) const;

 private:
  std::vector<int64_t> best_groups() const;
  /// Whether rounding may keep or drop a group that has a key of `least` or more. Exact ties do not count.
  bool close_groups(double least) const;
  std::vector<Range> weights_times(double scale, std::span<const int64_t> chosen) const;
  void score_by_softmax();
  void score_by_sigmoid();
  void score_groups();
  /// Whether the kept groups can include every group of `chosen`, and no group whose entry of `barred` is
  /// set.
  bool can_keep(std::span<const int64_t> chosen, std::span<const std::optional<int64_t>> barred) const;

  const Gate& gate_;
  std::span<const float> logits_;
  std::vector<Range> scores_;
  /// The relative error of the softmax's denominator. It is kept out of `scores_`, since it often cancels.
  double shared_error_ = 0;
  std::vector<Range> keys_;
  std::vector<Range> group_scores_;
};

}  // namespace warpsift::dispatcher
