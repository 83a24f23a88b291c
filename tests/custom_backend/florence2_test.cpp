#include "models/cases.h"

namespace pumice::florence2 {
namespace {

TEST(LoopsBackend, GivesTransformersTokensForTheMiniature) {
  // The first cases share one image, and cover both greedy and beam search.
  Records records = golden("cases");
  records.erase(records.begin() + 2, records.end());
  expect_answers(Model(miniature, Device::open("loops")), records);
}

}  // namespace
}  // namespace pumice::florence2
