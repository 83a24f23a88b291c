#include <pumice/hub.h>
#include <pumice/tokenizer.h>

pumice::Tokenizer fetch_tokenizer(const char* repository) {
  return pumice::Tokenizer(pumice::hub::download(repository, {.required = {"tokenizer.json"}}));
}
