#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string_view>

namespace pumice::test {

/// Whether `action` throws a pumice::Error whose message holds every fragment.
testing::AssertionResult throws_error(const std::function<void()>& action,
                                      std::initializer_list<std::string_view> fragments);

}  // namespace pumice::test

/// PUMICE_EXPECT_ERROR(reshape(x, {5}), "reshape", "[2, 3]");
#define PUMICE_EXPECT_ERROR(expression, ...) \
  EXPECT_TRUE(::pumice::test::throws_error([&] { static_cast<void>(expression); }, {__VA_ARGS__}))
