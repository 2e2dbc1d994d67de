// Prints the pins of a release: `write_pins PYTHON CASES TARGET...` draws CASES cases for each distinct
// contract of the targets. A line holds either an entry point, or a case and its pin under the entry point
// before it.
#include <fmt/format.h>

#include <set>

#include "harness/commands/session.hpp"
#include "harness/run/cases.hpp"
#include "harness/shared/properties.hpp"
#include "model/json.hpp"
#include "tests/releases/pins.hpp"

using namespace warpsift;

int main(int argc, char** argv) {
  std::set<std::string> contracts;
  for (int argument = 3; argument < argc; ++argument) {
    const Session session(
        {}, {.target = {.name = argv[argument]}, .workers = {.device = "cpu", .python = argv[1]}});
    for (const Entry& entry : session.target.plan().entries) {
      const std::string contract = compact_text(contract_json(entry.op->spec, entry.contract));
      if (!contracts.insert(std::string(entry.op->spec.name) + contract).second) continue;
      fmt::print("{}\n", compact_text({{"entry", json_of(entry)}}));
      const Plan plan{.seed = contracts.size(), .max_elements = 1 << 16};
      for (int64_t index = 0; index < std::stoll(argv[2]); ++index) {
        const Case value = indexed_case(plan, entry, index);
        fmt::print("{}\n", compact_text({{"case", case_json(value)}, {"pin", test::pin_of(entry, value)}}));
      }
    }
  }
}
