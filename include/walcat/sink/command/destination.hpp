#pragma once

#include <cstddef>
#include <string>

#include "walcat/sink/command/settings.hpp"
#include "walcat/sink/destination.hpp"
#include "walcat/sink/lines.hpp"

namespace walcat::sink::command {

/// Whether the lines are as many as a batch can take.
bool fill_a_batch(const Lines& lines, BatchSize limit);
/// The size of the lines up to the last mark that fits or, of a transaction that does not fit, of
/// as many as do. It is 0 while a transaction may still end within the limit.
std::size_t next_batch(const Lines& lines, BatchSize limit);

/// Gives the records to a command, a batch at a time. Durable means that the command has exited
/// with status 0. The settings must outlive its sinks.
Destination destination(const Settings& settings, const std::string& slot);

}  // namespace walcat::sink::command
