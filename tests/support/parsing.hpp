#pragma once

#include <string>
#include <vector>

#include "walcat/base/error.hpp"
#include "walcat/cli/command.hpp"

namespace walcat::cli {

using Words = std::vector<std::string>;

inline Command parse(Words words) {
  words.insert(words.begin(), "/usr/bin/walcat");
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  ErrorStyle style = guess_error_style(argv);
  return parse_command(argv, style);
}

inline Words streaming(const Words& extra) {
  Words words{"-Ss", "-dapp", "--start", "-fout"};
  words.insert(words.end(), extra.begin(), extra.end());
  return words;
}

inline StreamSettings stream_of(const Words& words) {
  return std::get<SlotAction>(std::get<ServerCommand>(parse(words)).action)
      .stream.value_or(StreamSettings{});
}

inline StreamSettings settings(const Words& extra) { return stream_of(streaming(extra)); }

inline Error error_of(const Words& words) {
  try {
    parse(words);
  } catch (const Error& error) {
    return error;
  }
  return {ErrorKind::usage, "accepted"};
}

inline std::string refusal(const Words& words) { return error_of(words).what(); }

}  // namespace walcat::cli
