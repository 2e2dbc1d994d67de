#include "tests/model/spy.hpp"

#include <algorithm>

namespace warpsift::test {

void Spy::play(const Op& op, const Op::Recipe& recipe, const Contract& contract) {
  Features features;
  if (op.run != nullptr) {
    op.run(recipe, contract, *this, features);
    return;
  }
  op.expand(recipe, contract, new_call());
  launch("run");
  if (op.judge != nullptr) {
    op.judge(recipe, contract, call_, features);
  } else {
    op.judge_by_reference(recipe, contract, reference_.emplace(contract), call_, features);
  }
}

Verdict Spy::follow_up(const Op& op, const Op::Recipe& recipe, const Contract& contract) {
  Features features;
  if (contract.schema) reference_.emplace(contract);
  try {
    return op.follow_up != nullptr ? op.follow_up(recipe, contract, *this, features) : Verdict::pass();
  } catch (const CaseEnded& ended) {
    return ended.verdict;
  }
}

Call& Spy::new_call() {
  call_.clear();
  return call_;
}

void Spy::launch(const char* verb) {
  call_.mirror();
  SeenCall& seen = calls.emplace_back();
  const auto fill = static_cast<std::byte>(drifts ? calls.size() : 0);
  for (const Call::Argument& argument : call_.arguments()) {
    const Layout& layout = argument.layout;
    const bool has_first = argument.role != Role::output && is_integer(layout.dtype) && layout.elements() > 0;
    const int64_t first = has_first ? call_.before(argument).integer() : 0;
    seen[argument.name] = {argument.role, argument.target_layout(), layout.elements(),
                           argument.on_host && layout.shape.empty(), first};
    if (argument.role != Role::input && !argument.on_host)
      std::fill_n(call_.image(argument).after.data() + argument.start, argument.bytes, fill);
  }
  answer_as_planner(verb);
}

/// Schedules one token in each case, so that the verb `write` is called.
void Spy::answer_as_planner(std::string_view verb) {
  if (verb == "reset") has_scheduled_ = false;
  if (verb == "free_blocks") call_.after("free").set_integer({0}, 0);
  if (verb != "step" || std::exchange(has_scheduled_, true)) return;
  call_.after("scheduled").set_integer({0}, call_.before("requests").integer({0}));
  for (const char* const list : {"starts", "token_slots", "block_table"})
    call_.after(list).set_integer({0}, 0);
  for (const char* const list : {"counts", "table_width"}) call_.after(list).set_integer({0}, 1);
}

}  // namespace warpsift::test
