#include "model/tensor_files/pickle.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "model/tensor_files/byte_reader.hpp"

namespace warpsift::tensor_files {
namespace {

/// Bounds the memory that a pickle can take, which calls that share their arguments would multiply.
constexpr std::size_t most_pickle_items = 1 << 22;

/// The instructions that Python writes for plain data, under the names that `pickletools` gives them.
enum class Opcode : uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binstring = 'T',
  short_binstring = 'U',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8A,
  short_binunicode = 0x8C,
  empty_set = 0x8F,
  additems = 0x90,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95
};

/// The stack machine that a pickle is a program for.
class Unpickler {
 public:
  using Kind = PickleValue::Kind;
  using Values = std::vector<PickleValue*>;

  Unpickler(std::string_view bytes, const std::vector<std::string_view>& allowed, const std::string& source,
            std::deque<PickleValue>& values)
      : rest_(bytes), allowed_(allowed), source_(source), values_(values) {}

  const PickleValue* run() {
    for (Opcode opcode{}; (opcode = static_cast<Opcode>(take_number(1))) != Opcode::stop;) {
      count_items(1);
      execute(opcode);
    }
    return &top();
  }

 private:
  void execute(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case proto:
        take(1);
        return;
      case frame:
        take(8);
        return;
      case mark:
        return marks_.push_back(stack_.size());

      case none:
        return push({});
      case binfloat:
        return push_other(8);
      case short_binbytes:
        return push_other(take_number(1));
      case binbytes:
        return push_other(take_number(4));
      case newfalse:
        return push({Kind::integer, 0});
      case newtrue:
        return push({Kind::integer, 1});
      case binint1:
        return push({Kind::integer, take_number(1)});
      case binint2:
        return push({Kind::integer, take_number(2)});
      case binint:
        return push_signed(4);
      case long1:
        return push_signed(take_number(1));
      case short_binstring:
      case short_binunicode:
        return push({.kind = Kind::text, .text = take(take_number(1))});
      case binstring:
      case binunicode:
        return push({.kind = Kind::text, .text = take(take_number(4))});

      case empty_tuple:
      case empty_list:
      case empty_set:
        return push_sequence({});
      case tuple1:
        return push_sequence(pop(1));
      case tuple2:
        return push_sequence(pop(2));
      case tuple3:
        return push_sequence(pop(3));
      case tuple:
        return push_sequence(pop_to_mark());
      case append:
        return extend(Kind::sequence, pop(1));
      case appends:
      case additems:
        return extend(Kind::sequence, pop_to_mark());
      case empty_dict:
        return push({Kind::dict});
      case setitem:
        return extend(Kind::dict, pop(2));
      case setitems:
        return extend(Kind::dict, pop_to_mark());

      case binput:
        return remember(take_number(1));
      case long_binput:
        return remember(take_number(4));
      case memoize:
        return remember(std::ssize(memo_));
      case binget:
        return recall(take_number(1));
      case long_binget:
        return recall(take_number(4));

      case global: {
        const std::string_view module = take_line();
        return push_global(module, take_line());
      }
      case stack_global: {
        const Values names = pop(2);
        return push_global(names[0]->text, names[1]->text);
      }
      case reduce:
        return push_call(pop(2));
      case binpersid:
        return push({.kind = Kind::persistent_id, .items = copied_items(*pop(1)[0])});
      case build:
        // This sets attributes, such as the `_metadata` of a state dict. They are of no interest.
        pop(1);
        return;
      default:
        fail(fmt::format("has the pickle opcode 0x{:02x}, which tensors and plain data do not need",
                         static_cast<unsigned>(opcode)));
    }
  }

  [[noreturn]] void fail(std::string_view cause) const { refuse(source_, cause); }

  void require(bool holds, std::string_view flaw) const {
    if (!holds) fail(fmt::format("is a malformed pickle: {}", flaw));
  }

  void count_items(std::size_t count) {
    items_ += count;
    if (items_ > most_pickle_items) fail(fmt::format("holds more than {} items", most_pickle_items));
  }

  std::string_view take(std::size_t count) {
    require(count <= rest_.size(), "it is cut off");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::string_view take_line() {
    const std::string_view line = take(rest_.find('\n'));
    take(1);
    return line;
  }

  /// Takes an unsigned little-endian number of at most eight bytes.
  int64_t take_number(std::size_t width) {
    int64_t number = 0;
    std::memcpy(&number, take(width).data(), width);
    return number;
  }

  void push(PickleValue value) { stack_.push_back(&values_.emplace_back(std::move(value))); }
  void push_sequence(Values items) { push({.kind = Kind::sequence, .items = std::move(items)}); }

  void push_other(std::size_t bytes) {
    take(bytes);
    push({});
  }

  void push_signed(std::size_t width) {
    if (width > sizeof(int64_t)) return push_other(width);
    const std::size_t unused_bits = (64 - 8 * width) % 64;
    push({Kind::integer, take_number(width) << unused_bits >> unused_bits});
  }

  void push_global(std::string_view module, std::string_view name) {
    const std::string full = fmt::format("{:.100}.{:.100}", module, name);
    const auto found = std::ranges::find(allowed_, full);
    if (found == allowed_.end()) {
      fail(fmt::format("asks for {}, and only tensors and plain data are read; save the tensor alone", full));
    }
    push({.kind = Kind::global, .text = *found});
  }

  void push_call(const Values& function_and_arguments) {
    const PickleValue& function = *function_and_arguments[0];
    require(function.kind == Kind::global, "it calls something that is no function");
    // An ordered dict is made empty, and then filled like any other.
    if (function.text == "collections.OrderedDict") return push({Kind::dict});
    push({.kind = Kind::call, .text = function.text, .items = copied_items(*function_and_arguments[1])});
  }

  Values copied_items(const PickleValue& tuple) {
    require(tuple.kind == Kind::sequence, "a tuple is missing");
    count_items(tuple.items.size());
    return tuple.items;
  }

  PickleValue& top() const {
    require(!stack_.empty(), "its stack is empty");
    return *stack_.back();
  }

  Values pop(std::size_t count) {
    require(count <= stack_.size() - (marks_.empty() ? 0 : marks_.back()), "its stack is empty");
    Values popped(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  Values pop_to_mark() {
    require(!marks_.empty(), "a mark is missing");
    Values popped = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return popped;
  }

  void extend(Kind kind, const Values& items) {
    PickleValue& container = top();
    require(container.kind == kind, "it adds items to something that cannot hold them");
    require(kind != Kind::dict || items.size() % 2 == 0, "a key has no value");
    container.items.insert(container.items.end(), items.begin(), items.end());
  }

  void remember(int64_t key) { memo_[key] = &top(); }

  void recall(int64_t key) {
    const auto found = memo_.find(key);
    require(found != memo_.end(), "it refers to an object that it has not defined");
    stack_.push_back(found->second);
  }

  std::string_view rest_;
  const std::vector<std::string_view>& allowed_;
  const std::string& source_;
  std::deque<PickleValue>& values_;
  Values stack_;
  std::vector<std::size_t> marks_;  // The height of the stack at each mark that is still open.
  std::unordered_map<int64_t, PickleValue*> memo_;
  std::size_t items_ = 0;
};

}  // namespace

Pickle::Pickle(std::string bytes, const std::vector<std::string_view>& allowed, const std::string& source)
    : bytes_(std::move(bytes)), root_(Unpickler(bytes_, allowed, source, values_).run()) {}

}  // namespace warpsift::tensor_files
