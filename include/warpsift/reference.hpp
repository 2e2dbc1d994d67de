// What a reference in C++ is written with: views of its arguments, and a number type that models rounding.
//
// warpsift runs a reference once exactly. Where a kernel's result differs, it runs it again with an error of
// the size of a rounding added to each operation, and takes each element's tolerance from how far that moves
// it.
#pragma once

#include <warpsift/target.h>
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace warpsift::define {

/// The simulated rounding errors of one run of a reference. Run 0 has none.
class Noise {
 public:
  /// The contents of the argument "warpsift.noise". Each roundoff is a largest relative error.
  struct Model {
    double run;
    double roundoff;          ///< The roundoff of an intermediate result.
    double least;             ///< An intermediate result below this may underflow to 0.
    double product_roundoff;  ///< The roundoff of the factors in a matrix product.
    double stored_roundoff;   ///< The roundoff of the case's dtype. The next two give its range.
    double stored_least;
    double stored_largest;
  };

  explicit Noise(const Model& model) : model(model), run_(static_cast<uint64_t>(model.run)) {}

  bool is_on() const { return run_ != 0; }

  /// Draws a number from -2 to 2. `site` numbers the place in the arithmetic that asks. In odd runs the
  /// number depends only on `value` and `site`, since equal values round alike and their errors add up. In
  /// even runs every draw is independent.
  double draw(double value, uint64_t site) {
    uint64_t bits = ++drawn_;
    if (run_ % 2 == 1) std::memcpy(&bits, &value, sizeof bits);
    bits = (bits ^ bits >> 29) * 0xBF58476D1CE4E5B9 + (run_ << 8 | site) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 32) * 0x94D049BB133111EB;
    return static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-62;
  }

  /// Perturbs an operand, since a compiler may have fused the operation that produced it.
  double operand(double value, uint64_t site) { return value * (1 + 0x1p-23 * draw(value, site)); }

  /// Adds a relative error to a result, and the absolute error of an underflow. The sign stays.
  double rounded(double value, uint64_t site, double roundoff, double least, double largest = FLT_MAX) {
    if (value == 0 || !std::isfinite(value)) return value;
    const double magnitude = std::abs(value) + (std::abs(value) * roundoff + least) * draw(value, site);
    return std::copysign(magnitude > largest ? INFINITY : std::max(magnitude, 0.0), value);
  }
  double result(double value, uint64_t site) { return rounded(value, site, model.roundoff, model.least); }

  const Model model;

 private:
  uint64_t run_;
  uint64_t drawn_ = 0;
};

/// A real number. Arithmetic on one that comes from an argument has the errors of the present run.
class Real {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): a literal must be usable as one.
  Real(double value = 0, Noise* noise = nullptr) : value_(value), noise_(noise) {}

  double value() const { return value_; }

  friend Real operator+(Real a, Real b) {
    return apply(a, b, 0, [](double x, double y) { return x + y; });
  }
  friend Real operator-(Real a, Real b) {
    return apply(a, b, 3, [](double x, double y) { return x - y; });
  }
  friend Real operator*(Real a, Real b) {
    return apply(a, b, 6, [](double x, double y) { return x * y; });
  }
  friend Real operator/(Real a, Real b) {
    return apply(a, b, 9, [](double x, double y) { return x / y; });
  }
  friend Real sqrt(Real a) {
    return apply(a, 0, 12, [](double x, double) { return std::sqrt(x); });
  }
  friend Real exp(Real a) {
    return apply(a, 0, 15, [](double x, double) { return std::exp(x); });
  }
  friend Real log(Real a) {
    return approximate(a, 18, [](double x, double) { return std::log(x); });
  }
  friend Real tanh(Real a) {
    return approximate(a, 21, [](double x, double) { return std::tanh(x); });
  }
  friend Real erf(Real a) {
    return approximate(a, 24, [](double x, double) { return std::erf(x); });
  }
  friend Real sin(Real a) {
    return approximate(a, 27, [](double x, double) { return std::sin(x); });
  }
  friend Real cos(Real a) {
    return approximate(a, 30, [](double x, double) { return std::cos(x); });
  }

  // These are exact.
  friend Real operator-(Real a) { return {-a.value_, a.noise_}; }
  friend Real abs(Real a) { return {std::abs(a.value_), a.noise_}; }
  friend Real max(Real a, Real b) { return {std::max(a.value_, b.value_), noise_of(a, b)}; }
  friend Real min(Real a, Real b) { return {std::min(a.value_, b.value_), noise_of(a, b)}; }
  friend bool operator<(Real a, Real b) { return a.value_ < b.value_; }
  friend bool operator>(Real a, Real b) { return a.value_ > b.value_; }
  friend bool operator<=(Real a, Real b) { return a.value_ <= b.value_; }
  friend bool operator>=(Real a, Real b) { return a.value_ >= b.value_; }
  friend bool operator==(Real a, Real b) { return a.value_ == b.value_; }
  friend bool operator!=(Real a, Real b) { return a.value_ != b.value_; }

  /// Marks a value that even a kernel which computes in float32 may keep in the case's dtype.
  friend Real stored(Real a) {
    if (a.noise_ == nullptr) return a;
    const Noise::Model& model = a.noise_->model;
    return {a.noise_->rounded(a.value_, 33, model.stored_roundoff, model.stored_least, model.stored_largest),
            a.noise_};
  }

 private:
  friend class Sum;

  static Noise* noise_of(Real a, Real b) { return a.noise_ != nullptr ? a.noise_ : b.noise_; }

  template <class Operation>
  static Real apply(Real a, Real b, uint64_t site, Operation operation) {
    Noise* const noise = noise_of(a, b);
    if (noise == nullptr) return operation(a.value_, b.value_);
    const double exact = operation(noise->operand(a.value_, site), noise->operand(b.value_, site + 1));
    return {noise->result(exact, site + 2), noise};
  }

  /// A GPU's fast versions of these functions have an absolute error too.
  template <class Operation>
  static Real approximate(Real a, uint64_t site, Operation operation) {
    Real result = apply(a, 0, site, operation);
    if (result.noise_ != nullptr) result.value_ += 0x1p-21 * result.noise_->draw(a.value_, site + 1);
    return result;
  }

  double value_;
  Noise* noise_;
};

/// A sum that a kernel may add up in float32 in any order.
class Sum {
 public:
  void operator+=(Real term) {
    if (term.noise_ != nullptr) noise_ = term.noise_;
    total_ += term.value_;
    magnitudes_ += std::abs(term.value_);
    ++terms_;
  }

  /// Adds a term of a matrix product, whose factors a tensor core may round.
  void add_product(Real a, Real b) {
    Noise* const noise = Real::noise_of(a, b);
    if (noise == nullptr) return *this += a.value_ * b.value_;
    roundoff_ = noise->model.product_roundoff;
    const auto factor = [&](Real each) {
      return noise->rounded(each.value_, 34, roundoff_, noise->model.least);
    };
    *this += {factor(a) * factor(b), noise};
  }

  Real total() const {
    if (noise_ == nullptr || !std::isfinite(magnitudes_)) return {total_, noise_};
    // Roundings mostly cancel, but those of equal terms do not.
    const double error = 0x1p-24 * (std::sqrt(terms_) * magnitudes_ + terms_ / 8 * std::abs(total_)) +
                         roundoff_ * std::abs(total_);
    return {noise_->result(total_ + error * noise_->draw(total_, 35), 36), noise_};
  }

 private:
  double total_ = 0;
  double magnitudes_ = 0;
  double terms_ = 0;
  double roundoff_ = 0;
  Noise* noise_ = nullptr;
};

/// A dense tensor argument of a reference. It converts to false if the call lacks the argument.
class Array {
 public:
  explicit Array(const warpsift_argument* argument) : argument_(argument) {}

  explicit operator bool() const { return argument_ != nullptr; }
  int64_t size(int dimension) const { return argument_->tensor.shape[dimension]; }

 protected:
  /// Throws unless there is an index for each dimension, and within it.
  template <class T, class... Index>
  T& at(Index... index) const {
    if (argument_ == nullptr || argument_->tensor.ndim != sizeof...(index))
      complain("the wrong number of indices");
    const int64_t* extent = argument_->tensor.shape;
    int64_t place = 0;
    for (const int64_t each : {static_cast<int64_t>(index)...}) {
      if (each < 0 || each >= *extent) complain("an index out of range");
      place = place * *extent++ + each;
    }
    return static_cast<T*>(argument_->tensor.data)[place];
  }

 private:
  [[noreturn]] void complain(const char* cause) const {
    if (argument_ == nullptr) throw std::out_of_range("it used an argument that the call lacks");
    throw std::out_of_range(std::string("it used ") + argument_->name + " with " + cause);
  }

  const warpsift_argument* argument_;
};

/// A tensor of floats, in float64. An element of an output that is never assigned may hold anything.
class Reals : public Array {
 public:
  /// A value that can be assigned to.
  class Element : public Real {
   public:
    Element(double& place, Noise* noise) : Real(place, noise), place_(place) {}
    Element(const Element&) = default;
    // NOLINTBEGIN(misc-unconventional-assign-operator,cppcoreguidelines-c-copy-assignment-signature)
    void operator=(Real value) const { place_ = value.value(); }
    void operator=(const Element& other) const { place_ = other.value(); }
    // NOLINTEND(misc-unconventional-assign-operator,cppcoreguidelines-c-copy-assignment-signature)

   private:
    double& place_;
  };

  Reals(const warpsift_argument* argument, Noise* noise) : Array(argument), noise_(noise) {}

  template <class... Index>
  Element operator()(Index... index) const {
    return {at<double>(index...), noise_};
  }

 private:
  Noise* noise_;
};

/// A tensor of integers, in int64. An element of an output that is never assigned may hold anything.
class Ints : public Array {
 public:
  using Array::Array;

  template <class... Index>
  int64_t& operator()(Index... index) const {
    return at<int64_t>(index...);
  }
};

/// One run of a reference, on the real rows of a case.
class Reference {
 public:
  explicit Reference(const warpsift_call& call)
      : call_(call),
        noise_(*static_cast<const Noise::Model*>(required("warpsift.noise", kDLFloat).tensor.data)) {}

  bool has(std::string_view name) const { return find(name) != nullptr; }
  Reals reals(std::string_view name) { return {typed(name, kDLFloat), noise()}; }
  Ints ints(std::string_view name) const { return Ints(typed(name, kDLInt)); }
  Real number(std::string_view name) {
    return {*static_cast<const double*>(required(name, kDLFloat).tensor.data), noise()};
  }
  /// A host integer, or the value of a size.
  int64_t integer(std::string_view name) const {
    return *static_cast<const int64_t*>(required(name, kDLInt).tensor.data);
  }
  /// Whether the contract gives one of the op's own rules this value.
  bool says(std::string_view rule, std::string_view value) const {
    return has(std::string(rule) + "=" + std::string(value));
  }

 private:
  Noise* noise() { return noise_.is_on() ? &noise_ : nullptr; }

  const warpsift_argument* find(std::string_view name) const {
    const warpsift_argument* const end = call_.arguments + call_.argument_count;
    const auto* const found =
        std::find_if(call_.arguments, end, [&](const auto& each) { return name == each.name; });
    return found == end ? nullptr : found;
  }

  const warpsift_argument* typed(std::string_view name, int code) const {
    const warpsift_argument* const argument = find(name);
    if (argument == nullptr || argument->tensor.dtype.code == code) return argument;
    throw std::invalid_argument("it asked for " + std::string(name) +
                                (code == kDLInt ? " as integers" : " as floats"));
  }

  const warpsift_argument& required(std::string_view name, int code) const {
    if (const warpsift_argument* const argument = typed(name, code)) return *argument;
    throw std::invalid_argument("it asked for " + std::string(name) + ", which the call lacks");
  }

  const warpsift_call& call_;
  Noise noise_;
};

}  // namespace warpsift::define
