#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "walcat/base/encoding.hpp"
#include "walcat/base/settings.hpp"
#include "walcat/plugin/boundaries.hpp"

namespace walcat::stream {

/// What a slot's messages go through on their way to the sink, and what its plugin is asked for.
struct Route {
  enum class Way : std::uint8_t { untouched, sifted, decoded };

  Way way = Way::untouched;
  std::string plugin;
  PluginOptions options;
  plugin::Boundaries boundaries;
  /// Those that walcat has to answer for, in UTF-8.
  std::vector<std::string> publications;
  /// No part of a transaction's output is usable without the rest.
  bool indivisible = false;
  bool labelled = false;
};

struct SlotKind {
  /// Empty if it cannot be found out.
  std::string plugin;
  bool two_phase = false;
  int server_version = 0;
};

/// Throws `refused` if such a slot cannot give the output that the settings ask for.
Route choose_route(const OutputSettings& settings, const SlotKind& slot, const Encoding& encoding);

/// As sink::LineOpenings describes them.
std::vector<std::string_view> line_openings(Format format, const std::string& plugin);

/// Throws `refused` if --exactly-once cannot keep its promise on this route.
void require_repeatable(const Route& route);

}  // namespace walcat::stream
