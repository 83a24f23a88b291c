#pragma once

#include <pumice/export.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace pumice {

/// A value in a JSON file, which may be absent; null counts as absent. Reading an absent one gives the fallback, and
/// reading one of the wrong type throws an error that names the file and the key.
class PUMICE_API Setting {
 public:
  Setting() = default;
  static Setting read(const std::string& path);
  static Setting read_if_present(const std::string& path);

  explicit operator bool() const { return value_ != nullptr; }
  Setting operator[](const std::string& key) const;
  /// This if it is present, else `other`.
  Setting otherwise(const Setting& other) const { return *this ? *this : other; }

  bool is_list() const;
  bool is_text() const;
  bool is_number() const;
  std::vector<Setting> items() const;
  std::vector<std::string> keys() const;

  /// From 0 to 2^24, so that sums and small multiples fit an int.
  int count(int fallback) const;
  double real(double fallback) const;
  bool flag(bool fallback) const;
  std::string text(const std::string& fallback) const;

  /// Whether it is present, not an empty list or object, and none of `neutral`: JSON values with commas between.
  bool differs_from(std::string_view neutral) const;
  /// The notice for a setting that is not applied.
  std::string ignored() const;
  /// Throws "FILE: KEY `complaint`".
  [[noreturn]] void reject(const std::string& complaint) const;

 private:
  std::shared_ptr<const void> value_;  ///< An formats::Json, whose header is slow to compile.
  std::string file_, key_;
};

/// A setting that is not implemented, with the values at which it changes nothing, as `differs_from` takes them.
struct UnsupportedKey {
  const char* key;
  const char* neutral = "";
};

}  // namespace pumice
