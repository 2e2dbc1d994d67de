// setp, set and testp.
#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/floats.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/comparisons.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Type;

/// A comparison, written with "less" where the instruction says "greater".
struct Relation {
  std::string_view name;
  bool swapped = false;
};

Relation take_relation(Decoding& decoding) {
  constexpr std::pair<std::string_view, Relation> synonyms[] = {
      {"gt", {"lt", true}}, {"ge", {"le", true}}, {"gtu", {"ltu", true}}, {"geu", {"leu", true}},
      {"lo", {"lt"}},       {"ls", {"le"}},       {"hi", {"lt", true}},   {"hs", {"le", true}},
  };
  for (const auto& [modifier, relation] : synonyms) {
    if (decoding.take(modifier)) return relation;
  }
  return {decoding.take_any({"eq", "ne", "lt", "le", "equ", "neu", "ltu", "leu", "num", "nan"})};
}

Handler integer_handler(std::string_view name, Type type) {
  return for_integer(type, [name]<class T>() -> Handler {
    if (name == "eq") return comparing<T>([](T a, T b) { return a == b; });
    if (name == "ne") return comparing<T>([](T a, T b) { return a != b; });
    if (name == "lt") return comparing<T>([](T a, T b) { return a < b; });
    if (name == "le") return comparing<T>([](T a, T b) { return a <= b; });
    return nullptr;
  });
}

template <class T, bool ftz>
struct Comparison {
  static T in(T value) { return flush<ftz>(value); }

  static Handler handler(std::string_view name) {
    if (name == "eq") return comparing<T>([](T a, T b) { return in(a) == in(b); });
    if (name == "neu") return comparing<T>([](T a, T b) { return in(a) != in(b); });
    if (name == "lt") return comparing<T>([](T a, T b) { return in(a) < in(b); });
    if (name == "le") return comparing<T>([](T a, T b) { return in(a) <= in(b); });
    if (name == "ltu") return comparing<T>([](T a, T b) { return !(in(a) >= in(b)); });
    if (name == "leu") return comparing<T>([](T a, T b) { return !(in(a) > in(b)); });
    if (name == "ne") return comparing<T>([](T a, T b) -> bool { return (in(a) < in(b)) | (in(a) > in(b)); });
    if (name == "equ")
      return comparing<T>([](T a, T b) -> bool { return !((in(a) < in(b)) | (in(a) > in(b))); });
    if (name == "num") return lane_by_lane([](T a, T b) { return !std::isunordered(a, b); });
    if (name == "nan") return lane_by_lane([](T a, T b) { return std::isunordered(a, b); });
    return nullptr;
  }
};

Slot compare(Decoding& decoding, Relation relation, Type type, bool ftz, uint32_t element) {
  Slot a = decoding.source(relation.swapped ? 2 : 1, type);
  Slot b = decoding.source(relation.swapped ? 1 : 2, type);
  Handler handler = nullptr;
  if (type.is_integer()) {
    handler = integer_handler(relation.name, type);
  } else if (type == ptx::f64) {
    handler = Comparison<double, false>::handler(relation.name);
  } else if (type == ptx::f32) {
    handler = ftz ? Comparison<float, true>::handler(relation.name)
                  : Comparison<float, false>::handler(relation.name);
  } else {
    a = widened(decoding, a, type, element, ftz);
    b = widened(decoding, b, type, element, ftz);
    handler = Comparison<float, false>::handler(relation.name);
  }
  return decoding.computed(handler, ptx::pred, {a, b});
}

/// What `set` writes for true.
uint64_t truth_in(Type type) {
  if (type.kind == Type::half) return 0x3c00;
  if (type.kind == Type::bfloat) return 0x3f80;
  return type == ptx::f32 ? std::bit_cast<uint32_t>(1.0F) : UINT32_MAX;
}

}  // namespace

Handler equal_handler() { return integer_handler("eq", ptx::b32); }

void decode_compare(Decoding& decoding) {
  const Relation relation = take_relation(decoding);
  const std::string_view combination = decoding.take_any({"and", "or", "xor"});
  const bool ftz = decoding.take("ftz");
  const Type result_type = decoding.opcode() == "set" ? decoding.take_type() : ptx::pred;
  const Type type = decoding.take_type();

  const auto combined = [&](Slot truth) {
    if (combination.empty()) return truth;
    return decoding.computed(predicate_handler(combination), ptx::pred,
                             {truth, decoding.source(3, ptx::pred)});
  };
  const auto as_value = [&](Slot truth) {
    return decoding.computed(select_handler(ptx::b32), ptx::b32,
                             {decoding.constant(truth_in(result_type)), zero_slot, truth});
  };

  const Slot plain = compare(decoding, relation, type, ftz, 0);
  const Slot first = combined(plain);
  const ptx::Operand& results = decoding.operand(0);
  if (results.kind == ptx::Operand::Kind::pair) {
    const Slot second = combined(type.packed ? compare(decoding, relation, type, ftz, 1)
                                             : decoding.computed(not_handler(), ptx::pred, {plain}));
    decoding.compute(copy_handler(ptx::pred), decoding.result(results.parts[0], ptx::pred), {first});
    decoding.compute(copy_handler(ptx::pred), decoding.result(results.parts[1], ptx::pred), {second});
  } else if (result_type == ptx::pred) {
    decoding.assign(first, ptx::pred);
  } else if (type.packed) {
    const Slot second = combined(compare(decoding, relation, type, ftz, 1));
    decoding.assign(pack(decoding, as_value(first), as_value(second), 16), ptx::b32);
  } else {
    decoding.assign(as_value(first), ptx::b32);
  }
}

void decode_classify(Decoding& decoding) {
  constexpr auto of = [](auto... classes) { return ((1U << classes) | ...); };
  constexpr std::pair<std::string_view, uint32_t> tests[] = {
      {"finite", of(FP_ZERO, FP_SUBNORMAL, FP_NORMAL)},
      {"infinite", of(FP_INFINITE)},
      {"number", ~of(FP_NAN)},
      {"notanumber", of(FP_NAN)},
      {"normal", of(FP_ZERO, FP_NORMAL)},
      {"subnormal", of(FP_SUBNORMAL)},
  };
  uint32_t classes = 0;
  for (const auto& [modifier, members] : tests) classes |= decoding.take(modifier) ? members : 0;
  const Type type = decoding.take_type();
  const auto make = []<class T>() {
    return lane_by_lane([](T a, uint32_t members) { return (members >> std::fpclassify(a) & 1) != 0; });
  };
  decoding.compute(type == ptx::f64 ? make.operator()<double>() : make.operator()<float>(),
                   decoding.result(0, ptx::pred), {decoding.source(1, type), decoding.constant(classes)});
}

}  // namespace warpsift::emulator
