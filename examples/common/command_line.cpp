#include "common/command_line.h"

#include <algorithm>
#include <cstdio>
#include <map>
#include <new>
#include <utility>

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include "common/numbers.h"
#include "common/terminal.h"
#include "console.h"

namespace pumice::cli {

namespace {

/// Adds the arguments to the usage line. CLI11 does not know of them.
struct UsageWithArguments : CLI::Formatter {
  std::string make_usage(const CLI::App* app, std::string) const override {
    return fmt::format("Usage: {} [OPTIONS] {}\n  {}\n", app->get_name(), arguments, help);
  }

  std::string arguments;
  std::string help;
};

}  // namespace

struct CommandLine::Parser {
  Parser(const std::string& program, const std::string& description) : app(description, program) {}

  CLI::Option* add(const std::string& name, const std::string& value_name, CLI::callback_t callback,
                   const std::string& help) {
    valued.push_back(name);
    return app.add_option(name, std::move(callback), help)->type_name(value_name)->group(heading);
  }

  /// Gives each value its own word. CLI11 would read `--text=` as wanting the next word, and cannot tell `--profile`
  /// from `--profile=true`.
  std::vector<std::string> separate_values(int argc, char** argv) {
    std::vector<std::string> words;
    bool is_value = false;
    bool flags_ended = false;
    for (int i = 1; i < argc; ++i) {
      const std::string word = argv[i];
      const std::size_t equals = word.find('=');
      const std::string name = word.substr(0, equals);
      const std::string value = equals == std::string::npos ? "" : word.substr(equals + 1);
      if (std::exchange(is_value, false) || flags_ended) {
        words.push_back(word);
      } else if (optionally_valued.contains(name)) {
        optionally_valued.at(name)(value);
      } else if (std::find(valued.begin(), valued.end(), name) != valued.end()) {
        words.push_back(name);
        is_value = equals == std::string::npos;
        if (!is_value) words.push_back(value);
      } else {
        flags_ended = word == "--";
        words.push_back(word);
      }
    }
    return words;
  }

  void note_dropped_values() const {
    for (const std::string& name : noted_if_repeated) {
      const CLI::results_t& values = app.get_option(name)->results();
      if (std::adjacent_find(values.begin(), values.end(), std::not_equal_to()) == values.end()) continue;
      note(fmt::format("{}: {} was given {} times, and only the last is used: '{}'", app.get_name(), name,
                       values.size(), printable(values.back())));
    }
  }

  CLI::App app;
  std::string heading = "Options";
  std::vector<std::string> valued;
  std::vector<std::string> noted_if_repeated;
  std::map<std::string, std::function<void(const std::string&)>> optionally_valued;
};

CommandLine::CommandLine(const std::string& program, const std::string& description, const std::string& examples)
    : parser_(std::make_unique<Parser>(program, description)) {
  parser_->app.footer(examples);
  parser_->app.set_version_flag("--version", program + " " PUMICE_VERSION);
}

CommandLine::~CommandLine() = default;

void CommandLine::section(const std::string& heading) { parser_->heading = heading; }

void CommandLine::flag(const std::string& name, bool& target, const std::string& help) {
  parser_->app.add_flag(name, target, help)->group(parser_->heading);
}

void CommandLine::option(const std::string& name, const std::string& value_name, std::string& target,
                         const std::string& help) {
  const auto take = [&target](const std::string& value) { target = value; };
  option(name, value_name, take, help);
}

void CommandLine::option(const std::string& name, const std::string& value_name, int& target, int least, int most,
                         const std::string& help) {
  const auto take = [&target, least, most](const std::string& value) {
    if (!read_number(value, target) || target < least || target > most) {
      throw UsageError(fmt::format("expected a whole number from {} to {}", least, most));
    }
  };
  option(name, value_name, take, help);
}

void CommandLine::option(const std::string& name, const std::string& value_name,
                         std::function<void(const std::string&)> take, const std::string& help) {
  const auto callback = [name, take = std::move(take)](const CLI::results_t& values) {
    try {
      take(values.back());
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{} '{}': {}", name, values.back(), error.what()));
    }
    return true;
  };
  parser_->add(name, value_name, callback, help)->take_all();
}

void CommandLine::optional_value(const std::string& name, std::function<void(const std::string&)> take,
                                 const std::string& help) {
  parser_->optionally_valued[name] = std::move(take);
  parser_->app.add_flag(name, help)->group(parser_->heading);
}

void CommandLine::repeated(const std::string& name, const std::string& value_name, std::vector<std::string>& target,
                           const std::string& help) {
  const auto callback = [&target](const CLI::results_t& values) {
    target = values;
    return true;
  };
  parser_->add(name, value_name, callback, help)->take_all();
}

void CommandLine::arguments(const std::string& name, std::vector<std::string>& target, const std::string& help) {
  // Taken as leftovers, because CLI11 would split a positional such as "[a,b]" into two.
  parser_->app.allow_extras();
  const auto formatter = std::make_shared<UsageWithArguments>();
  formatter->arguments = name;
  formatter->help = help;
  parser_->app.formatter(formatter);
  parser_->app.final_callback([this, &target] {
    bool flags_ended = false;
    for (const std::string& word : parser_->app.remaining()) {
      if (!flags_ended && word == "--") {
        flags_ended = true;
      } else if (!flags_ended && word.size() > 1 && word[0] == '-') {
        throw UsageError(fmt::format("unknown flag '{}'", word));
      } else {
        target.push_back(word);
      }
    }
  });
}

void CommandLine::note_repeats(const std::vector<std::string>& names) { parser_->noted_if_repeated = names; }

bool CommandLine::parse(int argc, char** argv) {
  std::vector<std::string> words = parser_->separate_values(argc, argv);
  std::reverse(words.begin(), words.end());
  try {
    parser_->app.parse(words);
  } catch (const CLI::Success& request) {
    parser_->app.exit(request);
    return false;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  parser_->note_dropped_values();
  return true;
}

int run_main(const std::string& program, const std::function<int()>& body) {
  console::prepare();
  const auto report = [&](const std::string& message) { note(program + ": " + printable(message, true)); };
  try {
    const int status = body();
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    report("cannot write to standard output");
  } catch (const UsageError& error) {
    report(fmt::format("{}\nRun '{} --help' for the flags.", error.what(), program));
    return 2;
  } catch (const std::bad_alloc&) {
    report("out of memory");
  } catch (const std::exception& error) {
    report(error.what());
  }
  return 1;
}

}  // namespace pumice::cli
