// The host's rules for ending a search, on logs written by hand.

#include "generate/replay.h"

#include <gtest/gtest.h>
#include <pumice/error.h>

#include <cmath>

namespace pumice::generate {
namespace {

constexpr int stop = 2;

struct Logged {
  float score;
  int parent, token;
};

void feed(Replay& replay, const std::vector<Logged>& candidates) {
  std::vector<float> log;
  for (const auto& [score, parent, token] : candidates) {
    log.insert(log.end(), {score, score / 2, static_cast<float>(parent), static_cast<float>(token)});
  }
  replay.advance(log);
}

/// Two beams, after two answers have ended with scores of -2 / 2 and -3.3 / 3. The best live beam has `best_live`.
Replay with_two_finished(EarlyStopping stopping, float best_live, double length_penalty = 1) {
  Replay replay({.beams = 2, .early_stopping = stopping, .length_penalty = length_penalty}, 0, 10);
  feed(replay, {{-1, 0, 10}, {-1.5, 0, 11}, {-2, 0, 12}, {-3, 0, 13}});
  feed(replay, {{-2, 0, stop}, {-2.1F, 1, 20}, {-2.2F, 0, 21}, {-9, 0, 22}});
  std::vector<Logged> last = {{-3.3F, 0, stop}, {best_live, 1, 30}, {-20, 0, 31}, {-21, 0, 32}};
  if (best_live > -3.3F) std::swap(last[0], last[1]);
  feed(replay, last);
  return replay;
}

TEST(SearchReplay, GreedyEndsWhenTheBestTokenIsTheEnd) {
  Replay replay({}, 0, 10);
  feed(replay, {{-1, 0, 7}, {-2, 0, stop}});
  EXPECT_FALSE(replay.done());
  EXPECT_EQ(replay.settled().tokens, (std::vector{stop, 7}));
  feed(replay, {{-4, 0, stop}, {-4.1F, 0, 8}});
  ASSERT_TRUE(replay.done());
  EXPECT_EQ(replay.settled().tokens, (std::vector{stop, 7, stop}));
  EXPECT_EQ(replay.settled().logprobs, (std::vector<float>{0, -0.5, -2}));
  EXPECT_FALSE(replay.settled().truncated);
}

TEST(SearchReplay, TheLimitTruncatesUnlessTheModelChoseToEnd) {
  const auto truncated = [](int forced_last, int token) {
    Replay replay({.forced_last_token = forced_last}, 0, 1);
    feed(replay, {{0, 0, token}, {-1, 0, 9}});
    EXPECT_TRUE(replay.done());
    return replay.settled().truncated;
  };
  EXPECT_TRUE(truncated(stop, stop));
  EXPECT_TRUE(truncated(-1, 7));
  EXPECT_FALSE(truncated(-1, stop));
}

TEST(SearchReplay, AnEndCountsOnlyAmongTheFirstBeams) {
  Replay replay({.beams = 2}, 0, 2);
  feed(replay, {{-0.1F, 0, 10}, {-0.2F, 0, 11}, {-0.3F, 0, stop}, {-3, 0, 13}});
  feed(replay, {{-5, 1, 20}, {-6, 0, 21}, {-7, 0, 22}, {-8, 0, 23}});
  EXPECT_EQ(replay.settled().tokens, (std::vector{stop, 11, 20}));
}

TEST(SearchReplay, EachKindOfEarlyStopping) {
  EXPECT_TRUE(with_two_finished(EarlyStopping::immediate, -3).done());
  EXPECT_FALSE(with_two_finished(EarlyStopping::heuristic, -3).done());  // -3 / 3 beats -1.1.
  EXPECT_TRUE(with_two_finished(EarlyStopping::heuristic, -4).done());
  EXPECT_FALSE(with_two_finished(EarlyStopping::never, -4).done());  // -4 / 10 still could.
  EXPECT_TRUE(with_two_finished(EarlyStopping::never, -12).done());
}

TEST(SearchReplay, TheLengthPenaltyPicksTheAnswer) {
  EXPECT_EQ(with_two_finished(EarlyStopping::immediate, -4).settled().tokens, (std::vector{stop, 10, stop}));
  // -3.3 / 9 beats -2 / 4.
  EXPECT_EQ(with_two_finished(EarlyStopping::immediate, -4, 2).settled().tokens, (std::vector{stop, 11, 20, stop}));
}

TEST(SearchReplay, OnlyWhatEveryBeamAndTheBestAnswerShareIsSettled) {
  Replay replay({.beams = 2}, 0, 10);
  feed(replay, {{-1, 0, 10}, {-2, 0, 11}, {-3, 0, 12}, {-4, 0, 13}});
  EXPECT_EQ(replay.settled().tokens, (std::vector{stop}));
  feed(replay, {{-2, 1, 20}, {-3, 1, 21}, {-4, 0, 22}, {-5, 0, 23}});
  EXPECT_EQ(replay.settled().tokens, (std::vector{stop, 11}));
  feed(replay, {{-3, 0, stop}, {-4, 1, 30}, {-5, 1, 31}, {-6, 0, 32}});
  EXPECT_EQ(replay.settled().tokens, (std::vector{stop, 11}));
}

TEST(SearchReplay, ThePrefixDoesNotCountTowardsTheLength) {
  Replay replay({.beams = 2, .early_stopping = EarlyStopping::immediate}, 1, 10);
  feed(replay, {{0, 0, stop}, {-1e9, 1, stop}, {-INFINITY, 0, 0}, {-INFINITY, 0, 0}});
  feed(replay, {{-1, 0, stop}, {-1.2F, 0, 10}, {-5, 0, 11}, {-6, 0, 12}});
  // -1.8 / 2 beats -1 / 1, but -1.8 / 3 would lose to -1 / 2.
  feed(replay, {{-1.8F, 0, stop}, {-7, 0, 20}, {-8, 0, 21}, {-9, 0, 22}});
  ASSERT_TRUE(replay.done());
  EXPECT_EQ(replay.settled().tokens, (std::vector{stop, stop, 10, stop}));
}

TEST(SearchReplay, WithEveryTokenBannedOnlyAnEndedAnswerWillDo) {
  const std::vector<Logged> none(4, {-INFINITY, 0, 0});
  Replay replay({.beams = 2}, 0, 10);
  feed(replay, {{-1, 0, 10}, {-2, 0, stop}, {-3, 0, 12}, {-4, 0, 13}});
  feed(replay, none);
  ASSERT_TRUE(replay.done());
  EXPECT_EQ(replay.settled().tokens, (std::vector{stop, stop}));
  Replay fresh({.beams = 2}, 0, 10);
  EXPECT_THROW(feed(fresh, none), Error);
}

}  // namespace
}  // namespace pumice::generate
