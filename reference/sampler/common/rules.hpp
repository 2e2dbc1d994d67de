// What the sampler's reference needs to know about a kernel. docs/ops/sampler.md defines each value.
#pragma once

#include <cstdint>
#include <optional>

#include "model/dtype.hpp"
#include "model/names.hpp"

namespace warpsift::sampler {

BOOST_DEFINE_ENUM_CLASS(TopKTies, lowest_index, any_k, keep_all, unspecified);

BOOST_DEFINE_ENUM_CLASS(TopPTies, lowest_index, any_order, keep_all, unspecified);

BOOST_DEFINE_ENUM_CLASS(Greedy, first_argmax, any_argmax, tie_rule);

BOOST_DEFINE_ENUM_CLASS(TopPEdge, reach, exceed, either);

BOOST_DEFINE_ENUM_CLASS(FilterOrder, top_k_first, joint, min_p_first);

BOOST_DEFINE_ENUM_CLASS(TopPMass, relative, absolute, either);

BOOST_DEFINE_ENUM_CLASS(TopPOne, keeps_all, rounded);

BOOST_DEFINE_ENUM_CLASS(SignedZeros, equal, either);

BOOST_DEFINE_ENUM_CLASS(Summation, tree, tiled, serial);

/// The most additions that one term of a sum over the vocabulary passes through.
constexpr int64_t additions_per_term(Summation summation, int64_t vocab) {
  if (summation == Summation::serial) return vocab;
  return summation == Summation::tree ? 32 : 32 + vocab / 256;
}

BOOST_DEFINE_ENUM_CLASS(ExpError, accurate, fast, unshifted);

/// What a filter compares; each is coarser than the one before.
BOOST_DEFINE_ENUM_CLASS(Ranks, input, scaled, probability);

BOOST_DEFINE_ENUM_CLASS(Subnormals, exact, flushed);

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
