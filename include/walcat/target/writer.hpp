#pragma once

#include <memory>

#include "walcat/change/change.hpp"
#include "walcat/change/context.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/format/format.hpp"
#include "walcat/target/batcher.hpp"

namespace walcat::target {

/// A target keeps its own state in this schema, so a source's schema of that name is not copied.
inline constexpr const char* own_schema = "walcat";

/// What a target needs of the stream. It is no value of --format, and has no formatter.
const format::Format& tables_format();

/// Takes the place of a format: it turns changes into a batch. The arguments must outlive it.
std::unique_ptr<change::Formatter> make_writer(const change::FilterSettings& filter,
                                               const change::Context& context, Batcher& out);

}  // namespace walcat::target
