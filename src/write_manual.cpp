// write_manual FRAME FOLDER writes the man page and the completions. The build runs it.
#include <fstream>
#include <iostream>
#include <span>
#include <sstream>

#include "walcat/cli/manual/pages.hpp"

int main(int argc, char** argv) try {
  const std::span arguments{argv, static_cast<std::size_t>(argc)};
  if (arguments.size() != 3) throw std::runtime_error{"usage: write_manual FRAME FOLDER"};
  const auto write = [&](const char* name, const std::string& text) {
    std::ofstream file{std::string{arguments[2]} + '/' + name};
    if (!(file << text).flush()) throw std::runtime_error{std::string{"could not write "} + name};
  };
  std::ostringstream frame;
  frame << std::ifstream{arguments[1]}.rdbuf();
  write("walcat.1", walcat::cli::man_page(frame.str()));
  write("walcat.bash", walcat::cli::bash_completion());
  write("_walcat", walcat::cli::zsh_completion());
  write("walcat.fish", walcat::cli::fish_completion());
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
