#pragma once

#include <cstddef>
#include <string>

#include "walcat/sink/command/settings.hpp"
#include "walcat/sink/destination.hpp"
#include "walcat/sink/lines.hpp"

namespace walcat::sink::command {

/// Whether there are enough lines for a full batch.
bool fill_a_batch(const Lines& lines, BatchSize limit);
/// The size of the next batch, in bytes. A batch ends at the last mark that fits. If not even one
/// transaction fits, it has as many lines as do. Returns 0 while the first transaction may still
/// end within the limit.
std::size_t next_batch(const Lines& lines, BatchSize limit);

/// Gives the records to a command, a batch at a time. Durable means that the command has exited
/// with status 0. The settings must outlive its sinks.
Destination destination(const Settings& settings, const std::string& slot);

}  // namespace walcat::sink::command
