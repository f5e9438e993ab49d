#pragma once

#include <algorithm>
#include <concepts>
#include <string>
#include <string_view>
#include <vector>

// An input is messages with a line of two hyphens between them. These functions return what came
// out, and throw only if the code under test misbehaves.
namespace walcat::test {

/// Throws if the text is not one JSON value.
void require_json(std::string_view text);

/// Runs the messages through every pipeline of the plugin.
std::string run_pipelines(const std::string& plugin, std::string_view input);

/// Gives each message to the parsers of frames, values, options and stored states.
std::string run_text_parsers(std::string_view input);

/// The target is a plugin, or "text".
inline std::string run_target(const std::string& target, std::string_view input) {
  return target == "text" ? run_text_parsers(input) : run_pipelines(target, input);
}

void for_each_message(std::string_view input,
                      const std::invocable<std::size_t, std::string_view> auto& take) {
  constexpr std::string_view separator = "\n--\n";
  for (std::size_t at = 0, end = 0; at <= input.size(); at = end + separator.size()) {
    end = std::min(input.find(separator, at), input.size());
    // A copy of its own, so that a sanitizer sees any read beyond it.
    const std::string_view part = input.substr(at, end - at);
    const std::vector<char> message{part.begin(), part.end()};
    take(at, {message.data(), message.size()});
  }
}

}  // namespace walcat::test
