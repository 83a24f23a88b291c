#include "formats/settings_file.h"

#include <algorithm>

#include "core/check.h"
#include "core/platform/folder.h"
#include "formats/json.h"

namespace pumice {
namespace {

const formats::Json& as_json(const std::shared_ptr<const void>& value) {
  return *static_cast<const formats::Json*>(value.get());
}

}  // namespace

Setting Setting::read(const std::string& path) {
  Setting root;
  root.value_ = std::make_shared<formats::Json>(formats::read_json(path));
  root.file_ = path;
  return root;
}

Setting Setting::read_if_present(const std::string& path) { return platform::exists(path) ? read(path) : Setting(); }

Setting Setting::operator[](const std::string& key) const {
  Setting child;
  child.file_ = file_;
  child.key_ = key_.empty() ? key : key_ + "." + key;
  if (!value_) return child;
  const formats::Json& object = as_json(value_);
  if (!object.is_object()) reject("should be an object");
  const auto found = object.find(key);
  if (found != object.end() && !found->is_null()) child.value_ = {value_, &*found};
  return child;
}

bool Setting::is_list() const { return value_ && as_json(value_).is_array(); }
bool Setting::is_text() const { return value_ && as_json(value_).is_string(); }
bool Setting::is_number() const { return value_ && as_json(value_).is_number(); }

std::vector<Setting> Setting::items() const {
  if (!value_) return {};
  if (!is_list()) reject("should be a list");
  std::vector<Setting> items(as_json(value_).size(), *this);
  for (std::size_t i = 0; i < items.size(); ++i) {
    items[i].value_ = {value_, &as_json(value_)[i]};
    items[i].key_ += fmt::format("[{}]", i);
  }
  return items;
}

std::vector<std::string> Setting::keys() const {
  if (!value_) return {};
  if (!as_json(value_).is_object()) reject("should be an object");
  std::vector<std::string> keys;
  for (const auto& entry : as_json(value_).items()) keys.push_back(entry.key());
  return keys;
}

int Setting::count(int fallback) const {
  if (!value_) return fallback;
  const formats::Json& json = as_json(value_);
  constexpr int most = 1 << 24;
  if (!json.is_number_unsigned() || json.get<std::uint64_t>() > most) {
    reject(fmt::format("should be a whole number from 0 to {}", most));
  }
  return json.get<int>();
}

double Setting::real(double fallback) const {
  if (!value_) return fallback;
  if (!is_number()) reject("should be a number");
  return as_json(value_).get<double>();
}

bool Setting::flag(bool fallback) const {
  if (!value_) return fallback;
  if (!as_json(value_).is_boolean()) reject("should be true or false");
  return as_json(value_).get<bool>();
}

std::string Setting::text(const std::string& fallback) const {
  if (!value_) return fallback;
  if (!is_text()) reject("should be a string");
  return as_json(value_).get<std::string>();
}

bool Setting::differs_from(std::string_view neutral) const {
  if (!value_ || as_json(value_).empty()) return false;
  const formats::Json values = formats::Json::parse(fmt::format("[{}]", neutral));
  return std::find(values.begin(), values.end(), as_json(value_)) == values.end();
}

std::string Setting::ignored() const {
  return fmt::format("{}: {} is not applied, which may change the answers", file_, key_);
}

void Setting::reject(const std::string& complaint) const {
  fail(ErrorKind::invalid_file, "{}: {} {}", file_, key_, complaint);
}

}  // namespace pumice
