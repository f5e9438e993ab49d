#pragma once

#include <string>

// What is installed beside the program, made from the table that the program parses by.
namespace walcat::cli {

/// `frame` is the page's source, with @OPTIONS@ and @EXAMPLES@ where those go.
std::string man_page(std::string frame);

std::string bash_completion();
std::string zsh_completion();
std::string fish_completion();

}  // namespace walcat::cli
