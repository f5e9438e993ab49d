#pragma once

#include <array>
#include <string>
#include <string_view>

namespace walcat::cli {

struct Example {
  std::string_view job;
  /// Without the program's name.
  std::string_view arguments;
};

inline constexpr auto examples = std::to_array<Example>({
    {"See changes as they happen", "-d app --watch"},
    {"Keep a true copy of the tables in a file, or in Kafka with kafka:HOST:PORT",
     "-d app -S app --publication=app --to=file:app.jsonl"},
    {"Look at what a slot holds, and leave it there",
     "-d app -S app --publication=app --peek --format=json | jq ."},
    {"Do what pg_recvlogical does", "-d app -S log --create-slot --start -f changes.log"},
    {"Drop forgotten slots, from cron", "--prune-slots --slot='test_*' --inactive-for=7d"},
});

std::string help_text(std::string_view program, bool shows_all_options);
std::string version_text(std::string_view program);

}  // namespace walcat::cli
