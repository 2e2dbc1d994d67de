// An output shows a token unless it holds the mark of a dropped one. A faint token is one whose right value
// can round to that mark: kept or not, it may be hidden.
#include "reference/sampler/common/outputs.hpp"

#include <cmath>

#include "reference/sampler/common/floats.hpp"

namespace warpsift::sampler {
namespace {

using Kind = Breach::Kind;

/// Inputs and outputs of some of a row's tokens, in their order. Survivors and breaches count among these.
struct Sheet {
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

/// Checks which tokens are shown, given the largest value that is faint.
WARPSIFT_WIDE_LOOPS std::optional<Breach> check_kept_set(const Sheet& sheet, float faint) {
  const Survivors survivors = sheet.survivors;
  const Floats in = sheet.in;
  const int size = sheet.size();
  const auto shown = [&](int i) { return sheet.shows(i); };
  const auto dropped = [&](int i) { return !shown(i) & (in[i] > faint); };
  const auto must_stay = [&](int i) { return survivors.must.hold(in[i], i); };
  const auto may_stay = [&](int i) { return survivors.may.hold(in[i], i); };

  if (const auto i = first_where(size, [&](int i) { return shown(i) & !may_stay(i); }))
    return Breach{Kind::kept, *i};
  if (const auto i = first_where(size, [&](int i) { return dropped(i) & must_stay(i); }))
    return Breach{Kind::dropped, *i};
  const int least_kept = count_where(size, shown);
  const int most_kept = count_where(size, [&](int i) { return may_stay(i) & !dropped(i); });
  if (least_kept == 0 || least_kept > survivors.most || most_kept < survivors.fewest) {
    const int may_hide = count_where(size, [&](int i) { return may_stay(i) & (in[i] <= faint); });
    const auto least_shown = static_cast<double>(std::max<int64_t>(1, survivors.fewest - may_hide));
    return Breach{Kind::count, 0, 0, {least_shown, static_cast<double>(survivors.most)}};
  }
  if (survivors.must == survivors.may) return std::nullopt;

  const float lowest = -max_of(size, [&](int i) {
    const float negated = -in[i];
    return shown(i) ? negated : -infinity;
  });
  const float clear_of =
      std::max(static_cast<float>(sheet.row.blur(lowest, survivors.ranks).high), survivors.unordered);
  const float tie = survivors.whole_ties ? lowest : infinity;
  if (const auto i =
          first_where(size, [&](int i) { return dropped(i) & ((in[i] > clear_of) | (in[i] == tie)); })) {
    return Breach{Kind::out_of_order, *i,
                  *first_where(size, [&](int i) { return shown(i) & (in[i] == lowest); })};
  }
  return std::nullopt;
}

/// The first shown token whose result is outside `allowed`. Most pass `near`, which is stricter and quicker.
template <class Near, class Allowed>
std::optional<Breach> check_values(const Sheet& sheet, Near near, Allowed allowed) {
  const auto i = first_where(
      sheet.size(), [&](int i) { return sheet.shows(i) & !near(i); },
      [&](int i) { return !allowed(sheet.in[i]).holds(sheet.out[i]); });
  return i ? std::optional(Breach{Kind::value, *i, 0, allowed(sheet.in[*i])}) : std::nullopt;
}

float faint_when_masked(const Weights& row, DType dtype) {
  const Rules& rules = row.rules();
  if (rules.probs) return rules.subnormals == Subnormals::flushed ? std::nextafter(smallest_normal, 0.0F) : 0;
  if (row.divisor() >= 1) return -infinity;
  // A huge negative logit overflows when it is divided.
  const bool half = dtype == DType::float16 || rules.working_dtype == DType::float16;
  return static_cast<float>(-0.99 * (half ? 65504 : std::numeric_limits<float>::max()) * row.divisor());
}

WARPSIFT_WIDE_LOOPS std::optional<Breach> check_masked(const Sheet& sheet) {
  const Weights& row = sheet.row;
  if (auto breach = check_kept_set(sheet, faint_when_masked(row, sheet.dtype))) return breach;

  const Rules& rules = row.rules();
  const bool scaled = row.divisor() != 1;
  const double relative =
      scaled ? 4 * u + 2 * unit_roundoff(rules.working_dtype) + unit_roundoff(sheet.dtype) : 0;
  const double absolute = scaled ? underflow_of(rules.working_dtype) + underflow_of(sheet.dtype) : 0;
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
    const float size = std::abs(sheet.out[i]);
    return (std::abs(sheet.out[i] - sheet.in[i] * scale) <= quick * size) & (size < infinity);
  };
  return check_values(sheet, near, allowed);
}

/// The probabilities, or their logarithms, that a kernel may give to kept tokens.
struct Normalised {
  const Sheet& sheet;
  Interval mass;      // Of the kept tokens; the faint ones make it uncertain.
  double mass_error;  // With the rounding of the quotient.

  Interval chance(float value) const {
    const Weights& row = sheet.row;
    if (sheet.survivors.most == 1) {
      const double error = 8 * u + 2 * unit_roundoff(row.rules().working_dtype);
      return {1 - error, 1 + error};
    }
    const double error = row.error(value) + mass_error;
    const double underflow = row.underflow() / mass.low + underflow_of(sheet.dtype);
    const double low = std::exp(row.log_of(value) - error) / mass.high;
    const double high = std::min(std::exp(row.log_of(value) + error) / mass.low, 1 + mass_error);
    return {std::max(0.0, low - underflow), high + underflow};
  }

  Interval operator()(float value) const {
    const Interval allowed = chance(value);
    if (sheet.form == Form::probabilities) return allowed;
    // Taking the logarithm costs 3 ulp, or 2^-21 near 1. Its last rounding is to the working dtype.
    const double relative = 5 * u + unit_roundoff(sheet.row.rules().working_dtype);
    const auto slack = [=](double result) { return relative * std::abs(result) + 8 * u; };
    const Interval logs{std::log(allowed.low), std::log(allowed.high)};
    return {logs.low - slack(logs.low), logs.high + slack(logs.high)};
  }
};

std::optional<Breach> check_normalised(const Sheet& sheet, double* weights) {
  const Weights& row = sheet.row;
  const Floats in = sheet.in;
  const Floats out = sheet.out;
  row.weigh(in, weights);
  const double mass_error = row.mass_error(sheet.survivors.most) + 4 * u + unit_roundoff(sheet.dtype);

  const double whole_mass = sum_of(sheet.size(), [&](int i) { return weights[i]; });
  const double vanishing = (row.underflow() + underflow_of(sheet.dtype) * whole_mass) * (2 + mass_error);
  const double error_there = row.error(std::min<double>(row.value_weighing(vanishing), row.top()));
  const auto faint = static_cast<float>(row.value_weighing(vanishing * std::exp(error_there)));
  if (auto breach = check_kept_set(sheet, faint)) return breach;

  const double shown_mass = sum_where(sheet.size(), weights, [&](int i) { return sheet.shows(i); });
  const double faint_mass =
      sum_where(sheet.size(), weights, [&](int i) { return !sheet.shows(i) & (in[i] <= faint); });
  const Normalised allowed{sheet, {shown_mass, shown_mass + faint_mass}, mass_error};
  const double quick = sheet.survivors.most == 1 ? 0 : std::min(mass_error, 0.5) / 2;
  if (sheet.form == Form::probabilities) {
    const double scale = 1 / shown_mass;
    return check_values(
        sheet, [&](int i) { return std::abs(out[i] - weights[i] * scale) <= quick * weights[i] * scale; },
        allowed);
  }
  if (row.rules().probs)
    return check_values(
        sheet, [](int) { return false; }, allowed);
  const double scale = 1 / row.divisor();
  const double top = row.top();
  const double log_mass = std::log(shown_mass);
  return check_values(
      sheet, [&](int i) { return std::abs(out[i] - ((in[i] - top) * scale - log_mass)) <= quick; }, allowed);
}

/// Leaves out the tokens that are hidden and below every cut, which usually are most. Gives the ids of the
/// rest.
WARPSIFT_WIDE_LOOPS std::span<const int> condense(Sheet& sheet, Scratch& scratch) {
  const float* in = sheet.in.data();
  const float* out = sheet.out.data();
  float* to_in = scratch.candidates.values.get();
  float* to_out = scratch.first.values.get();
  int* ids = scratch.tokens.get();
  const float floor = sheet.survivors.may.value;
  const float mark = sheet.mark;
  const int count = pack_where(
      sheet.size(), [=](int i) { return (in[i] >= floor) | (out[i] != mark); },
      [=](int i, int j) {
        to_in[j] = in[i];
        to_out[j] = out[i];
        ids[j] = i;
      });
  sheet.in = Floats(to_in, count);
  sheet.out = Floats(to_out, count);
  for (Leaders* leaders : {&sheet.survivors.must, &sheet.survivors.may}) {
    leaders->last = static_cast<int>(std::upper_bound(ids, ids + count, leaders->last) - ids) - 1;
  }
  return {ids, ids + count};
}

}  // namespace

float dropped_mark(Form form, const Rules& rules) {
  return form == Form::probabilities || (form == Form::masked && rules.probs) ? 0 : -infinity;
}

std::optional<Breach> find_breach(const Weights& row, const Survivors& survivors, const Output& output,
                                  Scratch& scratch) {
  Sheet sheet{row,
              row.values(),
              output.values,
              survivors,
              output.form,
              output.dtype,
              dropped_mark(output.form, row.rules())};
  // Comparing a masked token costs less than moving it.
  const bool is_dense = output.form == Form::masked && survivors.most > length(row.values()) / 8;
  const std::span<const int> ids =
      survivors.may.value > -infinity && !is_dense ? condense(sheet, scratch) : std::span<const int>();
  std::optional<Breach> breach = output.form == Form::masked
                                     ? check_masked(sheet)
                                     : check_normalised(sheet, scratch.candidates.weights.get());
  if (breach && !ids.empty()) {
    breach->token = ids[breach->token];
    breach->other = ids[breach->other];
  }
  return breach;
}

bool is_hopeless(const Weights& row, int token) {
  // The smallest float32 is exp(-103.3), and Gumbel noise from 64 random bits stays under 45.
  const float value = row.values()[token];
  if (row.rules().probs) return value == 0;
  return row.log_of(value) + row.error(value) < -110;
}

}  // namespace warpsift::sampler
