#pragma once

namespace warpsift {

/// From now on SIGINT and SIGTERM ask the run to end with a complete report. A second SIGINT ends it at once.
void catch_interrupts();

/// Whether such a signal has come.
bool interrupted();

/// Thrown by a wait that an interrupt cut short.
struct Interrupted {};

}  // namespace warpsift
