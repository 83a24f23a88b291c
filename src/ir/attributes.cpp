#include <pumice/graph.h>

#include <algorithm>

#include "core/check.h"

namespace pumice {

Attributes& Attributes::set_integer(std::string name, std::int64_t value) {
  return set({std::move(name), Kind::integer, {value}, 0});
}

Attributes& Attributes::set_integers(std::string name, std::vector<std::int64_t> values) {
  return set({std::move(name), Kind::integers, std::move(values), 0});
}

Attributes& Attributes::set_real(std::string name, double value) {
  return set({std::move(name), Kind::real, {}, value});
}

std::int64_t Attributes::integer(const std::string& name) const { return find(name, Kind::integer).integers[0]; }

const std::vector<std::int64_t>& Attributes::integers(const std::string& name) const {
  return find(name, Kind::integers).integers;
}

double Attributes::real(const std::string& name) const { return find(name, Kind::real).real; }

std::string Attributes::to_string() const {
  std::string text;
  for (const Entry& entry : entries_) {
    text += fmt::format("{}{}=", text.empty() ? "" : " ", entry.name);
    switch (entry.kind) {
      case Kind::integer: text += std::to_string(entry.integers[0]); break;
      case Kind::integers: text += pumice::to_string(entry.integers); break;
      case Kind::real: text += fmt::format("{}", entry.real); break;
    }
  }
  return text;
}

Attributes& Attributes::set(Entry entry) {
  std::erase_if(entries_, [&](const Entry& other) { return other.name == entry.name; });
  entries_.push_back(std::move(entry));
  return *this;
}

const Attributes::Entry& Attributes::find(const std::string& name, Kind kind) const {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  PUMICE_CHECK(found != entries_.end() && found->kind == kind, "no attribute '{}' of that type among {{{}}}", name,
               to_string());
  return *found;
}

}  // namespace pumice
