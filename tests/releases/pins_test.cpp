#include "tests/releases/pins.hpp"

#include <fstream>
#include <map>

#include "harness/run/cases.hpp"
#include "harness/schema/op.hpp"
#include "model/json.hpp"
#include "tests/catch.hpp"

using namespace warpsift;

namespace {

/// Holds each case in a release's file of pins to its pin, and returns the number of cases of each op.
std::map<std::string, int> require_pins(const char* file) {
  std::ifstream lines(file);
  std::map<std::string, int> cases_by_op;
  Entry entry;
  for (std::string line; std::getline(lines, line);) {
    const Json stored = Json::parse(line);
    if (stored.contains("entry")) {
      const Json& declared = stored["entry"];
      const std::string op = declared["op"];
      entry = {declared["name"],
               declared.contains("schema") ? defined_op(declared["schema"], op) : find_op(op)};
      // A rule that a later release has added takes its default, as it does for a target of that release.
      entry.contract = default_contract(entry.op->spec);
      Field::read(declared["contract"], entry.name,
                  [&](Field& field) { bind_contract(field, entry.op->spec, entry.contract); });
      continue;
    }
    const Case value = parse_case(stored["case"], entry.name);
    INFO(entry.name << ": " << line);
    REQUIRE(test::pin_of(entry, value).dump() == stored["pin"].dump());
    ++cases_by_op[value.op];
  }
  return cases_by_op;
}

}  // namespace

TEST_CASE("The pinned cases of version 1 keep their bits and their traits") {
  const std::map<std::string, int> cases_by_op = require_pins(PINS "/1/pins.jsonl");
  CHECK(cases_by_op.size() == 10);
  for (const auto& [op, cases] : cases_by_op) CHECK(cases >= 200);
}

TEST_CASE("The pinned cases of version 2, with those of users' ops, keep their bits and their traits") {
  const std::map<std::string, int> cases_by_op = require_pins(PINS "/2/pins.jsonl");
  CHECK(cases_by_op.size() == 23);
  for (const auto& [op, cases] : cases_by_op) CHECK(cases >= 30);
}
