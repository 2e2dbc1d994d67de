#include <fmt/format.h>
#include <malloc.h>

#include "harness/cli/parser.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "model/address_space.hpp"
#include "model/errors.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

int complain(std::string_view message, int exit_code) {
  fmt::print(stderr, "warpsift: {}\n", printable(message));
  return exit_code;
}

}  // namespace
}  // namespace warpsift

int main(int argc, char** argv) {
  using namespace warpsift;
  catch_interrupts();
  // glibc reserves 64 MiB of addresses for each thread's heap, and there is a thread for each job.
  if (address_space_limit()) mallopt(M_ARENA_MAX, 4);
  try {
    return run_command_line(argc, argv);
  } catch (const InputError& error) {
    return complain(error.what(), exit_bad_input);
  } catch (const BadDefinition& error) {
    return complain(error.what(), exit_bad_input);
  } catch (const std::exception& error) {
    return complain(error.what(), exit_cannot_run);
  } catch (const Interrupted&) {
    return complain("interrupted", exit_cannot_run);
  }
}
