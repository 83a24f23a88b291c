#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace pumice::cli {

/// A wrong command line: exit status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A binary's flags. It hides CLI11, which is slow to compile, in one file.
/// Of a repeated single-valued flag, the last wins. Each target must outlive `parse`.
class CommandLine {
 public:
  /// `examples` closes the --help page.
  CommandLine(const std::string& program, const std::string& description, const std::string& examples);
  ~CommandLine();

  /// Lists the flags that follow under this heading in --help.
  void section(const std::string& heading);

  void flag(const std::string& name, bool& target, const std::string& help);
  void option(const std::string& name, const std::string& value_name, std::string& target, const std::string& help);
  void option(const std::string& name, const std::string& value_name, int& target, int least, int most,
              const std::string& help);
  /// Calls `take` with the value, if the flag is given. It rejects one by throwing UsageError.
  void option(const std::string& name, const std::string& value_name, std::function<void(const std::string&)> take,
              const std::string& help);
  /// `--name` or `--name=VALUE`; it never takes the next word. Without a value, `take` gets "".
  void optional_value(const std::string& name, std::function<void(const std::string&)> take, const std::string& help);
  /// One value each time it is given.
  void repeated(const std::string& name, const std::string& value_name, std::vector<std::string>& target,
                const std::string& help);
  /// The words that are not flags. Check their number after `parse`: --list-devices needs none.
  void arguments(const std::string& name, std::vector<std::string>& target, const std::string& help);

  /// For single-valued flags that a user might take to be repeatable: `parse` says so when it drops a value.
  void note_repeats(const std::vector<std::string>& names);

  /// False when it printed --help or --version, and nothing is left to do. Throws UsageError.
  bool parse(int argc, char** argv);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

/// Runs a binary's body and returns its exit status: the body's own, 2 for a UsageError, 1 for any other exception
/// or when standard output could not be written. Errors go to standard error, after the program's name.
/// It first prepares the console.
int run_main(const std::string& program, const std::function<int()>& body);

}  // namespace pumice::cli
