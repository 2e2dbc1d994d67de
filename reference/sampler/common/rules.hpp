// What the sampler's oracle needs to know about a kernel. docs/ops/sampler.md defines each value.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "model/dtype.hpp"

namespace warpsift::sampler {

enum class TopKTies { lowest_index, any_k, keep_all, unspecified };
constexpr auto names(TopKTies) { return std::array{"lowest_index", "any_k", "keep_all", "unspecified"}; }

enum class TopPTies { lowest_index, any_order, keep_all, unspecified };
constexpr auto names(TopPTies) { return std::array{"lowest_index", "any_order", "keep_all", "unspecified"}; }

enum class Greedy { first_argmax, any_argmax, tie_rule };
constexpr auto names(Greedy) { return std::array{"first_argmax", "any_argmax", "tie_rule"}; }

enum class TopPEdge { reach, exceed, either };
constexpr auto names(TopPEdge) { return std::array{"reach", "exceed", "either"}; }

enum class FilterOrder { top_k_first, joint, min_p_first };
constexpr auto names(FilterOrder) { return std::array{"top_k_first", "joint", "min_p_first"}; }

enum class TopPMass { relative, absolute, either };
constexpr auto names(TopPMass) { return std::array{"relative", "absolute", "either"}; }

enum class TopPOne { keeps_all, rounded };
constexpr auto names(TopPOne) { return std::array{"keeps_all", "rounded"}; }

enum class SignedZeros { equal, either };
constexpr auto names(SignedZeros) { return std::array{"equal", "either"}; }

enum class Summation { tree, tiled, serial };
constexpr auto names(Summation) { return std::array{"tree", "tiled", "serial"}; }

enum class ExpError { accurate, fast, unshifted };
constexpr auto names(ExpError) { return std::array{"accurate", "fast", "unshifted"}; }

/// What a filter compares; each is coarser than the one before.
enum class Ranks { input, scaled, probability };
constexpr auto names(Ranks) { return std::array{"input", "scaled", "probability"}; }

enum class Subnormals { exact, flushed };
constexpr auto names(Subnormals) { return std::array{"exact", "flushed"}; }

/// A kernel's promises. The initial values are the strictest.
struct Rules {
  bool probs = false;  ///< Rows hold probabilities, not logits.
  TopKTies top_k_ties = TopKTies::lowest_index;
  Greedy greedy = Greedy::first_argmax;
  TopPEdge top_p_edge = TopPEdge::reach;
  TopPTies top_p_ties = TopPTies::lowest_index;
  FilterOrder filter_order = FilterOrder::top_k_first;
  TopPMass top_p_mass = TopPMass::relative;
  TopPOne top_p_one = TopPOne::keeps_all;
  SignedZeros signed_zeros = SignedZeros::equal;
  DType working_dtype = DType::float32;
  DType accumulator = DType::float32;
  Summation summation = Summation::tree;
  ExpError exp_error = ExpError::accurate;
  Ranks top_k_ranks = Ranks::input;
  Ranks top_p_ranks = Ranks::input;
  Subnormals subnormals = Subnormals::exact;
};

/// One row's settings as the kernel got them. A filter that it got switched off is k = vocab, or p = 1.
struct Filters {
  double temperature = 1;
  std::optional<int64_t> top_k;
  std::optional<double> top_p;
  double min_p = 0;

  bool greedy() const { return temperature == 0 || top_k == 1; }
};

}  // namespace warpsift::sampler
