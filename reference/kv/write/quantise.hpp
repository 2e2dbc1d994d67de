// The reference of a write into a float8 cache.
#pragma once

#include "model/float8.hpp"
#include "model/names.hpp"

namespace warpsift::kv {

/// The contract's rule "quotient": how a number is divided by its scale.
BOOST_DEFINE_ENUM_CLASS(
    Quotient,
    exact,          ///< One correctly rounded float32 division.
    approximate,    ///< In float32, by a reciprocal or a fast division.
    source_dtype);  ///< The scale, its reciprocal and the result may each be rounded to the source's dtype.

/// The contract's rule "overflow": what a quotient past the largest float8 number becomes.
BOOST_DEFINE_ENUM_CLASS(Overflow, saturate, unspecified);

/// The float8 numbers that a source number may become.
struct Allowed {
  enum class Besides { nothing, nan, anything };

  float low;  ///< Both `low` and `high` are NaN if no number is allowed.
  float high;
  Besides besides = Besides::nothing;

  bool admits(float stored) const;
};

/// Stores `number / scale` as the nearest float8 number, ties to even.
class Quantiser {
 public:
  Quantiser(DType source, DType cache, Quotient quotient, Overflow overflow, float scale);

  Allowed allowed(float number) const;

 private:
  Float8 format_;
  float largest_;
  DType quotient_dtype_;
  Overflow overflow_;
  double scale_;
  double bound_;  // The largest relative error of the quotient, before it is rounded to its dtype.
};

}  // namespace warpsift::kv
