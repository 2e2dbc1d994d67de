#include "tests/releases/pins.hpp"

#include <fstream>

#include "harness/run/cases.hpp"
#include "model/json.hpp"
#include "tests/catch.hpp"

using namespace warpsift;

TEST_CASE("The pinned cases of version 1 keep their bits and their traits") {
  std::ifstream lines(PINS "/1/pins.jsonl");
  std::map<std::string, int> cases_by_op;
  Entry entry;
  for (std::string line; std::getline(lines, line);) {
    const Json stored = Json::parse(line);
    if (stored.contains("entry")) {
      // A rule that a later release has added takes its default, as it does for a target of version 1.
      const Json& declared = stored["entry"];
      entry = {declared["name"], find_op(declared["op"].get<std::string>())};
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
  CHECK(cases_by_op.size() == 10);
  for (const auto& [op, cases] : cases_by_op) CHECK(cases >= 200);
}
