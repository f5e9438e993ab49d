#pragma once

#include <string>

namespace walcat::test {

/// Takes `steps` random steps in several sessions at once: changes, DDL, messages, savepoints,
/// commits and rollbacks. One transaction spans the middle half. It creates its own tables, and the
/// publication "everything" for them, if they are not there. A `scale` above 1 makes the inserts
/// that much larger, and leaves out what would end the streaming of open transactions.
void interleave(const std::string& conninfo, unsigned seed, int steps, int scale = 1);

}  // namespace walcat::test
