// The instructions and calls that print or stop a kernel: printf, assert, trap, and unsupported ones.
#include <fmt/format.h>

#include <cstdio>
#include <cstring>

#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/access.hpp"
#include "emulator/machine/block.hpp"
#include "emulator/machine/messages.hpp"

namespace warpsift::emulator {
namespace {

/// One thread's view of memory during a system call, whose slots hold the frame offsets of its arguments.
struct Caller {
  const Op& op;
  const Warp& warp;
  int lane;

  template <class T>
  T read(uint64_t address) const {
    T value;
    std::memcpy(&value, locate_read(op, warp, lane, address, sizeof value), sizeof value);
    return value;
  }

  uint64_t place(int index) const {
    return generic_base(ptx::Space::local) + *warp.row<uint32_t>(op.slot[index]);
  }
  uint64_t pointer_argument(int index) const { return read<uint64_t>(place(index)); }

  std::string text_at(uint64_t address) const {
    if (address == 0) return "(null)";
    std::string text;
    while (const char c = read<char>(address++)) text += c;
    return text;
  }
};

/// Formats printf's arguments, which lie one after another, each aligned to its size.
class Printer {
 public:
  Printer(const Caller& caller, uint64_t arguments) : caller_(caller), next_(arguments) {}

  std::string format(std::string_view pattern) {
    std::string text;
    for (size_t start = 0; (start = pattern.find('%')) != std::string_view::npos;) {
      const size_t end = pattern.find_first_not_of("0123456789.+-# *hlzjt", start + 1);
      if (end == std::string_view::npos) break;
      text += pattern.substr(0, start);
      text += convert(pattern.substr(start, end - start), pattern[end]);
      pattern.remove_prefix(end + 1);
    }
    return text += pattern;
  }

  int32_t count = 0;

 private:
  template <class T>
  T take() {
    ++count;
    next_ = (next_ + sizeof(T) - 1) / sizeof(T) * sizeof(T) + sizeof(T);
    return caller_.read<T>(next_ - sizeof(T));
  }

  template <class T>
  static std::string print(const std::string& specifier, T value) {
    std::string text(static_cast<size_t>(std::max(0, std::snprintf(nullptr, 0, specifier.c_str(), value))),
                     '\0');
    std::snprintf(text.data(), text.size() + 1, specifier.c_str(), value);
    return text;
  }

  std::string convert(std::string_view prefix, char conversion) {
    const auto is_one_of = [](char c, std::string_view set) { return set.find(c) != std::string_view::npos; };
    std::string specifier;
    bool wide = false;
    for (const char c : prefix) {
      wide = wide || is_one_of(c, "lzjt");
      if (!is_one_of(c, "lzjt")) specifier += c == '*' ? std::to_string(take<int32_t>()) : std::string(1, c);
    }
    if (is_one_of(conversion, "diouxX") && wide)
      return print(specifier + "ll" + conversion, take<long long>());
    if (is_one_of(conversion, "diouxXc")) return print(specifier + conversion, take<int32_t>());
    if (is_one_of(conversion, "fFeEgGaA")) return print(specifier + conversion, take<double>());
    if (conversion == 's') return print(specifier + conversion, caller_.text_at(take<uint64_t>()).c_str());
    if (conversion == 'p') return fmt::format("{:#x}", take<uint64_t>());
    return conversion == '%' ? "%" : std::string(prefix) + conversion;
  }

  const Caller& caller_;
  uint64_t next_;
};

/// int vprintf(const char* format, void* arguments)
void device_printf(const Op& op, Warp& warp, Mask lanes) {
  for_each_lane(lanes, [&](int lane) {
    const Caller caller{op, warp, lane};
    Printer printer(caller, caller.pointer_argument(1));
    warp.grid->printed += printer.format(caller.text_at(caller.pointer_argument(0)));
    auto* result = const_cast<std::byte*>(locate_read(op, warp, lane, caller.place(2), sizeof printer.count));
    std::memcpy(result, &printer.count, sizeof printer.count);
  });
}

/// void __assertfail(const char* condition, const char* file, unsigned line, const char* function, size_t)
void device_assert(const Op& op, Warp& warp, Mask lanes) {
  const Caller caller{op, warp, first_lane(lanes)};
  fail(WARPSIFT_EMULATOR_TRAP, warp, caller.lane, op,
       fmt::format("fails the assertion `{}`", caller.text_at(caller.pointer_argument(0))));
}

}  // namespace

Handler trap_handler() {
  return [](const Op& op, Warp& warp, Mask lanes) {
    fail(WARPSIFT_EMULATOR_TRAP, warp, first_lane(lanes), op, "traps");
  };
}

Handler unsupported_handler() {
  return [](const Op& op, Warp& warp, Mask lanes) {
    fail(WARPSIFT_EMULATOR_UNSUPPORTED, warp, first_lane(lanes), op,
         fmt::format("reaches what the emulator cannot run, {}. Run this kernel on a GPU.",
                     warp.grid->program.notes[op.immediate]));
  };
}

void call_system_function(Decoding& decoding, std::string_view name, std::span<const uint64_t> places) {
  Handler handler = nullptr;
  if (name == "vprintf" && places.size() == 3) handler = device_printf;
  if (name == "__assertfail" && places.size() == 5) handler = device_assert;
  if (handler == nullptr) unsupported(fmt::format("the function {} has no body in this unit's PTX", name));
  std::vector<Slot> slots;
  for (const uint64_t place : places) slots.push_back(decoding.constant(place));
  decoding.emit(handler, {}, slots);
}

}  // namespace warpsift::emulator
