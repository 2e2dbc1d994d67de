#pragma once

namespace warpsift {

/// Reads the command line and runs the subcommand that it names. Returns the exit code.
int run_command_line(int argc, char** argv);

}  // namespace warpsift
