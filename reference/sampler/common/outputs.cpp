// An output shows a token unless it holds the mark of a dropped one, which is 0 or -inf. A token is
// negligible if its right value can round to that mark, so it may be hidden even when it is kept.
#include "reference/sampler/common/outputs.hpp"

#include <cmath>

#include "reference/sampler/common/floats.hpp"

namespace warpsift::sampler {
namespace {

using Kind = Violation::Kind;

/// The inputs and outputs of some of a row's tokens, in their order. Token numbers in its survivors and in
/// violations are positions in this view.
struct RowView {
  const Weights& row;
  Floats in;
  Floats out;
  Survivors survivors;
  Form form;
  DType dtype;
  float mark;

  int size() const { return length(in); }
  bool shows(int i) const { return out[i] != mark; }
};

/// Checks which tokens are shown, given the largest input that is negligible.
WARPSIFT_WIDE_LOOPS std::optional<Violation> check_kept_set(const RowView& view, float negligible) {
  const Survivors survivors = view.survivors;
  const Floats in = view.in;
  const int size = view.size();
  const auto shown = [&](int i) { return view.shows(i); };
  const auto dropped = [&](int i) { return !shown(i) & (in[i] > negligible); };
  const auto must_stay = [&](int i) { return survivors.must.contains(in[i], i); };
  const auto may_stay = [&](int i) { return survivors.may.contains(in[i], i); };

  if (const auto i = first_where(size, [&](int i) { return shown(i) & !may_stay(i); }))
    return Violation{Kind::kept, *i};
  if (const auto i = first_where(size, [&](int i) { return dropped(i) & must_stay(i); }))
    return Violation{Kind::dropped, *i};
  const int least_kept = count_where(size, shown);
  const int most_kept = count_where(size, [&](int i) { return may_stay(i) & !dropped(i); });
  if (least_kept == 0 || least_kept > survivors.most || most_kept < survivors.fewest) {
    const int may_hide = count_where(size, [&](int i) { return may_stay(i) & (in[i] <= negligible); });
    const auto least_shown = static_cast<double>(std::max<int64_t>(1, survivors.fewest - may_hide));
    return Violation{Kind::count, 0, 0, {least_shown, static_cast<double>(survivors.most)}};
  }
  if (survivors.must == survivors.may) return std::nullopt;

  const float lowest = -max_of(size, [&](int i) {
    const float negated = -in[i];
    return shown(i) ? negated : -infinity;
  });
  const float clear_of = std::max(
      static_cast<float>(view.row.indistinguishable_from(lowest, survivors.ranks).high), survivors.unordered);
  const float tie = survivors.whole_ties ? lowest : infinity;
  if (const auto i =
          first_where(size, [&](int i) { return dropped(i) & ((in[i] > clear_of) | (in[i] == tie)); })) {
    return Violation{Kind::out_of_order, *i,
                     *first_where(size, [&](int i) { return shown(i) & (in[i] == lowest); })};
  }
  return std::nullopt;
}

/// The first shown token whose result is outside `allowed`. Most pass `near`, which is stricter and quicker.
template <class Near, class Allowed>
std::optional<Violation> check_values(const RowView& view, Near near, Allowed allowed) {
  const auto i = first_where(
      view.size(), [&](int i) { return view.shows(i) & !near(i); },
      [&](int i) { return !allowed(view.in[i]).holds(view.out[i]); });
  return i ? std::optional(Violation{Kind::value, *i, 0, allowed(view.in[*i])}) : std::nullopt;
}

float negligible_when_masked(const Weights& row, DType dtype) {
  const Rules& rules = row.rules();
  if (rules.probs) return rules.subnormals == Subnormals::flushed ? std::nextafter(smallest_normal, 0.0F) : 0;
  if (row.divisor() >= 1) return -infinity;
  // A huge negative logit overflows when it is divided.
  const bool half = dtype == DType::float16 || rules.working_dtype == DType::float16;
  return static_cast<float>(-0.99 * (half ? 65504 : std::numeric_limits<float>::max()) * row.divisor());
}

WARPSIFT_WIDE_LOOPS std::optional<Violation> check_masked(const RowView& view) {
  const Weights& row = view.row;
  if (auto violation = check_kept_set(view, negligible_when_masked(row, view.dtype))) return violation;

  const Rules& rules = row.rules();
  const bool scaled = row.divisor() != 1;
  const double relative =
      scaled ? 4 * u + 2 * unit_roundoff(rules.working_dtype) + unit_roundoff(view.dtype) : 0;
  const double absolute = scaled ? underflow_of(rules.working_dtype) + underflow_of(view.dtype) : 0;
  const auto allowed = [&](float input) -> Interval {
    const double value = input / row.divisor();
    if (std::isinf(value)) return {value, value};
    const bool flushable = rules.subnormals == Subnormals::flushed && std::abs(input) < smallest_normal;
    const double slack = std::abs(value) * (flushable ? 1 + relative : relative) + absolute;
    return {value - slack, value + slack};
  };
  const auto scale = static_cast<float>(1 / row.divisor());
  const auto quick = static_cast<float>(relative / 2);
  const auto near = [&](int i) {
    const float size = std::abs(view.out[i]);
    return (std::abs(view.out[i] - view.in[i] * scale) <= quick * size) & (size < infinity);
  };
  return check_values(view, near, allowed);
}

/// The probabilities, or their logarithms, that a kernel may give to kept tokens.
struct Normalised {
  const RowView& view;
  Interval mass;      // The mass of the kept tokens, which the negligible ones make uncertain.
  double mass_error;  // Includes the rounding of the quotient.

  Interval chance(float value) const {
    const Weights& row = view.row;
    if (view.survivors.most == 1) {
      const double error = 8 * u + 2 * unit_roundoff(row.rules().working_dtype);
      return {1 - error, 1 + error};
    }
    const double error = row.error(value) + mass_error;
    const double underflow = row.underflow() / mass.low + underflow_of(view.dtype);
    const double low = std::exp(row.log_of(value) - error) / mass.high;
    const double high = std::min(std::exp(row.log_of(value) + error) / mass.low, 1 + mass_error);
    return {std::max(0.0, low - underflow), high + underflow};
  }

  Interval operator()(float value) const {
    const Interval allowed = chance(value);
    if (view.form == Form::probabilities) return allowed;
    // Taking the logarithm costs 3 ulp, or 2^-21 near 1. Its last rounding is to the working dtype.
    const double relative = 5 * u + unit_roundoff(view.row.rules().working_dtype);
    const auto slack = [=](double result) { return relative * std::abs(result) + 8 * u; };
    const Interval logs{std::log(allowed.low), std::log(allowed.high)};
    return {logs.low - slack(logs.low), logs.high + slack(logs.high)};
  }
};

std::optional<Violation> check_normalised(const RowView& view, double* weights) {
  const Weights& row = view.row;
  const Floats in = view.in;
  const Floats out = view.out;
  row.weigh(in, weights);
  const double mass_error = row.mass_error(view.survivors.most) + 4 * u + unit_roundoff(view.dtype);

  const double whole_mass = sum_of(view.size(), [&](int i) { return weights[i]; });
  const double vanishing = (row.underflow() + underflow_of(view.dtype) * whole_mass) * (2 + mass_error);
  const double error_there = row.error(std::min<double>(row.value_weighing(vanishing), row.top()));
  const auto negligible = static_cast<float>(row.value_weighing(vanishing * std::exp(error_there)));
  if (auto violation = check_kept_set(view, negligible)) return violation;

  const double shown_mass = sum_where(view.size(), weights, [&](int i) { return view.shows(i); });
  const double negligible_mass =
      sum_where(view.size(), weights, [&](int i) { return !view.shows(i) & (in[i] <= negligible); });
  const Normalised allowed{view, {shown_mass, shown_mass + negligible_mass}, mass_error};
  const double quick = view.survivors.most == 1 ? 0 : std::min(mass_error, 0.5) / 2;
  if (view.form == Form::probabilities) {
    const double scale = 1 / shown_mass;
    return check_values(
        view, [&](int i) { return std::abs(out[i] - weights[i] * scale) <= quick * weights[i] * scale; },
        allowed);
  }
  if (row.rules().probs)
    return check_values(
        view, [](int) { return false; }, allowed);
  const double scale = 1 / row.divisor();
  const double top = row.top();
  const double log_mass = std::log(shown_mass);
  return check_values(
      view, [&](int i) { return std::abs(out[i] - ((in[i] - top) * scale - log_mass)) <= quick; }, allowed);
}

/// Leaves out the tokens that are hidden and below every cut, which usually are most. Gives the ids of the
/// rest.
WARPSIFT_WIDE_LOOPS std::span<const int> condense(RowView& view, Scratch& scratch) {
  const float* in = view.in.data();
  const float* out = view.out.data();
  float* to_in = scratch.candidates.values.get();
  float* to_out = scratch.first.values.get();
  int* ids = scratch.tokens.get();
  const float floor = view.survivors.may.value;
  const float mark = view.mark;
  const int count = pack_where(
      view.size(), [=](int i) { return (in[i] >= floor) | (out[i] != mark); },
      [=](int i, int j) {
        to_in[j] = in[i];
        to_out[j] = out[i];
        ids[j] = i;
      });
  view.in = Floats(to_in, count);
  view.out = Floats(to_out, count);
  for (TopTokens* top_tokens : {&view.survivors.must, &view.survivors.may}) {
    top_tokens->last = static_cast<int>(std::upper_bound(ids, ids + count, top_tokens->last) - ids) - 1;
  }
  return {ids, ids + count};
}

}  // namespace

float dropped_mark(Form form, const Rules& rules) {
  return form == Form::probabilities || (form == Form::masked && rules.probs) ? 0 : -infinity;
}

std::optional<Violation> find_violation(const Weights& row, const Survivors& survivors, const Output& output,
                                        Scratch& scratch) {
  RowView view{row,
               row.values(),
               output.values,
               survivors,
               output.form,
               output.dtype,
               dropped_mark(output.form, row.rules())};
  // Comparing a masked token costs less than moving it.
  const bool is_dense = output.form == Form::masked && survivors.most > length(row.values()) / 8;
  const std::span<const int> ids =
      survivors.may.value > -infinity && !is_dense ? condense(view, scratch) : std::span<const int>();
  std::optional<Violation> violation = output.form == Form::masked
                                           ? check_masked(view)
                                           : check_normalised(view, scratch.candidates.weights.get());
  if (violation && !ids.empty()) {
    violation->token = ids[violation->token];
    violation->other = ids[violation->other];
  }
  return violation;
}

bool is_impossible(const Weights& row, int token) {
  // The smallest float32 is exp(-103.3), and Gumbel noise from 64 random bits stays under 45.
  const float value = row.values()[token];
  if (row.rules().probs) return value == 0;
  return row.log_of(value) + row.error(value) < -110;
}

}  // namespace warpsift::sampler
