#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "walcat/base/clock.hpp"
#include "walcat/base/error.hpp"
#include "walcat/base/lsn.hpp"
#include "walcat/base/pattern_set.hpp"
#include "walcat/change/filter.hpp"
#include "walcat/change/operation.hpp"
#include "walcat/plugin/options.hpp"
#include "walcat/sink/command/settings.hpp"
#include "walcat/sink/file/rotation.hpp"
#include "walcat/sink/kafka/topic.hpp"
#include "walcat/target/settings.hpp"

// These read an option's value, or throw `refused`.
namespace walcat::cli {

/// What was typed for an option.
struct OptionValue {
  Error invalid(std::string hint = {}) const;

  /// As messages name it: "--jobs", "-s/--status-interval".
  std::string option;
  std::string text;
};
using Given = const OptionValue&;

/// The value of --to.
struct Destination {
  enum class Kind : std::uint8_t { file, kafka, database };

  Kind kind = Kind::file;
  /// A path, brokers, or a connection string.
  std::string address;
  target::Kind database = target::Kind::postgresql;
};

/// For messages: "a, b or c".
std::string either(std::span<const std::string_view> words);

Duration interval(Given value);
Lsn position(Given value, std::string_view which);
Duration duration(Given value);
std::uint64_t size(Given value);
/// One of the words, which have | between them. Letter case does not matter.
std::string choice(Given value, std::string_view words);
/// `shape` shows the parts that it may have: "[SCHEMA.]TABLE".
Pattern pattern(Given value, std::string_view shape);
/// Adds the value to `patterns`, as typed and as a list.
void add_patterns(Given value, std::string_view shape, PatternSet& patterns);
std::string shell_command(Given value);

// Each of these is for one option.
change::VouchedKey vouched_key(Given value);
void add_mask(Given value, std::vector<change::Mask>& masks);
std::shared_ptr<change::MaskKey> mask_key(Given value);
Destination destination(Given value);
std::string data_path(Given value);
/// A duration above zero.
Duration period(Given value);
std::string brokers(Given value);
sink::kafka::TopicTemplate topic(Given value);
sink::Retention retention(Given value);
std::uint64_t row_rate(Given value);
std::string table_list(Given value);
plugin::Option plugin_option(Given value);
std::string publication(Given value);
std::string listen_address(Given value);
Duration inactivity(Given value);
std::size_t jobs(Given value);
void add_ops(Given value, change::Ops& ops);
sink::command::BatchSize batch_size(Given value);
void add_excluded_slots(Given value, Patterns& patterns);

}  // namespace walcat::cli
