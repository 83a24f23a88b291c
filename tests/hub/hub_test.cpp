#include <pumice/florence2.h>
#include <pumice/hub.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "core/platform/file.h"
#include "hub/http_server.h"
#include "support/errors.h"
#include "support/scratch.h"

namespace pumice::test {
namespace {

const std::string hub_commit(40, 'c');
// From sha256sum and git hash-object.
const std::string weights_checksum = "044fd88a0b67132c4c4e4ed5b774b88eaee6a2f0b50c2eead9a94c9095969bf2";
const std::string config_checksum = "9e26dfeeb6e641a33dae4961196235bdb965b21b";
const std::string index_checksum = "30fbec2a6b7cbfb235436b6b000617be08c57323";
const std::string index_text = R"({"weight_map": {"a": "one.safetensors", "b": "parts/two.safetensors"}})";

const std::string& weights_text() {
  static const std::string text = [] {
    std::string digits;
    while (digits.size() < 2000000) digits += "0123456789";
    return digits;
  }();
  return text;
}

HttpReply serve_weights(const HttpRequest& request) {
  return {.status = request.offset > 0 ? 206 : 200, .body = weights_text().substr(request.offset)};
}

/// A hub that serves small files itself and sends large ones on to a second server, as the real one does.
class Hub : public testing::Test {
 protected:
  Hub() {
    for (const char* name : {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_CACHE",
                             "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_IMPLICIT_TOKEN"}) {
      ::unsetenv(name);
    }
    ::setenv("no_proxy", "127.0.0.1", 1);
    ::setenv("HF_HOME", home_.folder().c_str(), 1);
    ::setenv("HF_ENDPOINT", hub_.url().c_str(), 1);
    options_.on_notice = [this](const std::string& text) { notices_ += text; };
  }

  HttpReply serve(const HttpRequest& request, const std::vector<std::string>& large_files = {"model.safetensors"},
                  const std::string& commit = hub_commit) const {
    HttpReply reply{.status = 404, .headers = {{"X-Repo-Commit", commit}}};
    const auto is = [&](const std::string& file) { return request.path.ends_with("/" + file); };
    if (std::any_of(large_files.begin(), large_files.end(), is)) {
      reply.status = 302;
      reply.headers.insert({{"Location", storage_.url() + "/blob"},
                            {"X-Linked-ETag", '"' + weights_checksum + '"'},
                            {"X-Linked-Size", std::to_string(weights_text().size())}});
    } else if (is("config.json") || (is("model.safetensors.index.json") && large_files.size() > 1)) {
      reply.status = 200;
      reply.body = is("config.json") ? "{}" : index_text;
      reply.headers["ETag"] = "W/\"" + (is("config.json") ? config_checksum : index_checksum) + '"';
    }
    return reply;
  }

  void always(const HttpReply& reply) {
    hub_.set_handler([reply](const HttpRequest&) { return reply; });
  }

  std::string download(const std::string& name = "owner/model") {
    return hub::download(name, {.required = {"config.json"}, .optional = {"extra.json"}, .weights = true}, options_);
  }
  void expect_whole_download() { EXPECT_TRUE(contents_of(download() + "/model.safetensors") == weights_text()); }

  /// The first request with `method` gets `busy`.
  void be_busy_once(const std::string& method, const HttpReply& busy) {
    hub_.set_handler([=, this, told = false](const HttpRequest& request) mutable {
      return request.method == method && !std::exchange(told, true) ? busy : serve(request);
    });
  }

  bool has_only_whole_blobs() const {
    const std::filesystem::directory_iterator blobs(repository_ + "/blobs");
    return std::none_of(begin(blobs), end(blobs), [](const auto& entry) { return entry.path().has_extension(); });
  }

  Scratch home_;
  const std::string repository_ = home_.path("hub/models--owner--model");
  const std::string partial_ = "hub/models--owner--model/blobs/" + weights_checksum + ".incomplete";
  HttpServer storage_{serve_weights};
  HttpServer hub_{[this](const HttpRequest& request) { return serve(request); }};
  hub::Options options_;
  std::string notices_;
};

TEST_F(Hub, FillsTheCacheAsThePythonClientDoes) {
  hub::Progress last;
  options_.on_progress = [&](const hub::Progress& progress) { return last = progress, true; };
  const std::string folder = download();
  EXPECT_EQ(folder, repository_ + "/snapshots/" + hub_commit);
  EXPECT_EQ(contents_of(folder + "/config.json"), "{}");
  EXPECT_EQ(std::filesystem::read_symlink(folder + "/model.safetensors"), "../../blobs/" + weights_checksum);
  EXPECT_EQ(contents_of(repository_ + "/refs/main"), hub_commit);
  EXPECT_TRUE(platform::is_file(repository_ + "/.no_exist/" + hub_commit + "/extra.json"));
  EXPECT_EQ(last.file, "model.safetensors");
  EXPECT_EQ(last.done_bytes, 2000000U);
  EXPECT_EQ(last.total_bytes, 2000000U);
  EXPECT_EQ(hub_.take_requests().back().path, "/owner/model/resolve/" + hub_commit + "/model.safetensors");

  EXPECT_EQ(download(), folder);
  EXPECT_EQ(hub_.take_requests().size(), 1U);
  EXPECT_EQ(download("owner/model@" + hub_commit), folder);
  EXPECT_EQ(hub_.take_requests().size(), 0U);
  EXPECT_EQ(download("owner/model@refs/pr/1"), folder);
  EXPECT_EQ(hub_.take_requests().at(0).path, "/owner/model/resolve/refs%2Fpr%2F1/config.json");
}

TEST_F(Hub, FetchesTheShardsThatAnIndexNames) {
  hub_.set_handler([&](const HttpRequest& request) { return serve(request, {"one.safetensors", "two.safetensors"}); });
  ::setenv("HF_HUB_CACHE", home_.path("elsewhere").c_str(), 1);
  const std::string folder = download();
  EXPECT_TRUE(folder.starts_with(home_.path("elsewhere/models--owner--model")));
  EXPECT_TRUE(contents_of(folder + "/parts/two.safetensors") == weights_text());
}

TEST_F(Hub, FetchesASubfolder) {
  hub_.set_handler([&](const HttpRequest& request) { return serve(request, {"one.safetensors", "two.safetensors"}); });
  const std::string folder = download("owner/model/runs/best@v1");
  EXPECT_EQ(folder, repository_ + "/snapshots/" + hub_commit + "/runs/best");
  EXPECT_EQ(hub_.take_requests().at(0).path, "/owner/model/resolve/v1/runs/best/config.json");
  EXPECT_TRUE(contents_of(folder + "/parts/two.safetensors") == weights_text());
  options_.offline = true;
  EXPECT_EQ(download("owner/model/runs/best@v1"), folder);
  EXPECT_EQ(notices_, "");
  PUMICE_EXPECT_ERROR(download("owner/model/runs/worst@v1"), "no runs/worst/config.json");
}

TEST_F(Hub, SendsTheTokenToTheEndpointAlone) {
  home_.write("token", "from-file\n");
  download();
  EXPECT_EQ(hub_.take_requests().back().authorization, "Bearer from-file");
  EXPECT_EQ(storage_.take_requests().at(0).authorization, "");

  ::setenv("HF_TOKEN", "from-variable", 1);
  hub_.set_handler([&](const HttpRequest& request) {
    const bool renamed = request.path.starts_with("/old");
    return renamed ? HttpReply{307, {{"Location", "/owner" + request.path.substr(4)}}} : serve(request);
  });
  download("old/model");
  for (const HttpRequest& request : hub_.take_requests()) EXPECT_EQ(request.authorization, "Bearer from-variable");
}

TEST_F(Hub, AsksTheStorageForASizeThatTheRedirectLacks) {
  hub_.set_handler([&](const HttpRequest& request) {
    HttpReply reply = serve(request);
    reply.headers.erase("X-Linked-Size");
    return reply;
  });
  home_.write(partial_, "0123");
  expect_whole_download();
  EXPECT_EQ(storage_.take_requests().back().offset, 4U);
}

TEST_F(Hub, ResumesWhenTheConnectionBreaks) {
  storage_.set_handler([](const HttpRequest& request) {
    HttpReply reply = serve_weights(request);
    reply.cut_after = 300000;
    return reply;
  });
  expect_whole_download();
  EXPECT_EQ(storage_.take_requests().back().offset, 1800000U);
}

TEST_F(Hub, ResumesAfterBeingCancelled) {
  options_.on_progress = [](const hub::Progress& progress) { return progress.done_bytes < 1000; };
  PUMICE_EXPECT_ERROR(download(), "model.safetensors was cancelled");
  options_.on_progress = {};
  expect_whole_download();
  EXPECT_GE(storage_.take_requests().back().offset, 1000U);
}

TEST_F(Hub, ResumesAfterBeingKilled) {
  home_.write("hub/models--owner--model/blobs/" + weights_checksum + ".pumice-0123456789abcdef.incomplete", "012345");
  home_.write(partial_, "012");
  expect_whole_download();
  EXPECT_EQ(storage_.take_requests().at(0).offset, 6U);
  EXPECT_TRUE(has_only_whole_blobs());
}

TEST_F(Hub, StartsAgainWhenTheOldPartIsDamaged) {
  home_.write(partial_, "not the start");
  expect_whole_download();
}

TEST_F(Hub, StartsAgainWhenTheServerIgnoresRanges) {
  home_.write(partial_, "0123");
  storage_.set_handler([](const HttpRequest&) { return serve_weights({}); });
  expect_whole_download();
  EXPECT_EQ(storage_.take_requests().size(), 1U);
}

TEST_F(Hub, RetriesAServerError) {
  storage_.set_handler([calls = 0](const HttpRequest& request) mutable {
    return ++calls == 1 ? HttpReply{.status = 503, .body = "busy"} : serve_weights(request);
  });
  hub_.set_handler([this, calls = 0](const HttpRequest& request) mutable {
    return ++calls == 1 ? HttpReply{.status = 429} : serve(request);
  });
  expect_whole_download();
}

TEST_F(Hub, WaitsAsLongAsItIsTold) {
  be_busy_once("HEAD", {429, {{"Retry-After", "2"}}});
  const auto start = std::chrono::steady_clock::now();
  expect_whole_download();
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::seconds(2));
  EXPECT_EQ(notices_, "the hub is busy (HTTP 429); waiting 2 s, as it asks, before trying config.json again");
}

TEST_F(Hub, AWaitCanBeCancelled) {
  options_.on_progress = [&](const hub::Progress&) { return notices_.empty(); };
  be_busy_once("HEAD", {429, {{"RateLimit", R"("resolvers";r=0;t=55)"}}});
  PUMICE_EXPECT_ERROR(download(), "config.json was cancelled");
  EXPECT_NE(std::exchange(notices_, "").find("waiting 55 s"), std::string::npos);
  be_busy_once("GET", {503, {{"Retry-After", "300"}}});
  PUMICE_EXPECT_ERROR(download(), "config.json was cancelled");
  EXPECT_NE(notices_.find("waiting 300 s"), std::string::npos);
}

TEST_F(Hub, DoesNotWaitPastTheCapOrWithACachedCopy) {
  for (const char* wait : {"301", "99999999999999999999999", "Fri, 01 Jan 2100 00:00:00 GMT"}) {
    always({429, {{"Retry-After", wait}}});
    PUMICE_EXPECT_ERROR(download(), "cannot reach the hub", "HTTP 429", "it asks for a wait of");
    EXPECT_EQ(hub_.take_requests().size(), 1U);
  }
  hub_.set_handler([&](const HttpRequest& request) { return serve(request); });
  const std::string folder = download();
  be_busy_once("HEAD", {429, {{"Retry-After", "60"}}});
  EXPECT_EQ(download(), folder);
  EXPECT_NE(notices_.find("a wait of 60 s; using the cached copy"), std::string::npos);
}

TEST_F(Hub, OnlyARefusalMovesOnToTheSecondName) {
  const HttpReply busy = {429, {{"Retry-After", "3600"}}};
  always(busy);
  PUMICE_EXPECT_ERROR(florence2::download(florence2::default_model, options_), "HTTP 429");
  EXPECT_EQ(hub_.take_requests().size(), 1U);
  EXPECT_EQ(notices_, "");

  hub_.set_handler([&](const HttpRequest& request) {
    return request.path.starts_with("/microsoft/") ? HttpReply{403} : serve(request);
  });
  const std::string folder = florence2::download(florence2::default_model, options_);
  EXPECT_TRUE(folder.starts_with(home_.path("hub/models--florence-community--Florence-2-base")));
  PUMICE_EXPECT_ERROR(florence2::download("microsoft/Florence-2-large", options_), "HTTP 403");

  // What the refusal left in the cache still serves.
  always(busy);
  hub_.take_requests();
  EXPECT_EQ(florence2::download(florence2::default_model, options_), folder);
  EXPECT_EQ(hub_.take_requests().size(), 1U);
  options_.offline = true;
  EXPECT_EQ(florence2::download(florence2::default_model, options_), folder);
}

TEST_F(Hub, FetchesATokenizerWithoutTheWeights) {
  PUMICE_EXPECT_ERROR(florence2::download_tokenizer("owner/none", options_), "owner/none has no tokenizer.json");
  hub_.set_handler([&](const HttpRequest& request) { return serve(request, {"tokenizer.json", "model.safetensors"}); });
  const std::string folder = florence2::download_tokenizer("owner/model", options_);
  EXPECT_TRUE(platform::is_file(folder + "/tokenizer.json"));
  EXPECT_FALSE(platform::is_file(folder + "/model.safetensors"));
}

TEST_F(Hub, KeepsNothingThatFailsItsChecksum) {
  storage_.set_handler([](const HttpRequest&) { return HttpReply{.body = std::string(2000000, 'x')}; });
  PUMICE_EXPECT_ERROR(download(), "model.safetensors", "checksum");
  EXPECT_FALSE(platform::is_file(repository_ + "/blobs/" + weights_checksum) ||
               platform::is_file(home_.path(partial_)));
  storage_.set_handler([](const HttpRequest&) { return HttpReply{.body = weights_text() + "more"}; });
  PUMICE_EXPECT_ERROR(download(), "longer than the stated");
}

TEST_F(Hub, WaitsForAnotherDownload) {
  const std::string path = home_.write("hub/.locks/models--owner--model/" + weights_checksum + ".lock", "");
  std::unique_ptr<platform::File> lock(new platform::File(platform::File::for_appending(path)));
  ASSERT_TRUE(lock->try_lock());
  options_.on_notice = [&](const std::string&) {
    home_.write("hub/models--owner--model/blobs/" + weights_checksum, weights_text());
    lock.reset();
  };
  expect_whole_download();
  EXPECT_TRUE(storage_.take_requests().empty());
}

TEST_F(Hub, TwoDownloadsAgreeWhereLocksExcludeNothing) {
  // The first pauses once its connection has broken, which leaves the server free for the second.
  static constexpr std::size_t first_part = 300000;
  for (const bool second_finishes : {true, false}) {
    std::filesystem::remove_all(home_.path("hub"));
    storage_.set_handler([](const HttpRequest& request) {
      HttpReply reply = serve_weights(request);
      if (request.offset == 0) reply.cut_after = first_part;
      return reply;
    });
    bool overlapped = false;
    options_.on_progress = [&](const hub::Progress& progress) {
      if (progress.done_bytes != first_part || std::exchange(overlapped, true)) return true;
      std::filesystem::remove_all(home_.path("hub/.locks"));  // So the second takes a lock of its own.
      if (second_finishes) {
        hub::download("owner/model", {.weights = true});
      } else {
        const hub::Options cancelling = {
            .on_progress = [](const hub::Progress& now) { return now.done_bytes <= first_part; }};
        PUMICE_EXPECT_ERROR(hub::download("owner/model", {.weights = true}, cancelling), "cancelled");
      }
      return true;
    };
    expect_whole_download();
    EXPECT_TRUE(overlapped);
    EXPECT_TRUE(has_only_whole_blobs());
  }
}

TEST_F(Hub, FallsBackToTheCache) {
  const HttpServer closed(nullptr);
  const std::string folder = download();
  options_.endpoint = closed.url();
  EXPECT_EQ(download(), folder);
  EXPECT_NE(notices_.find("using the cached copy"), std::string::npos);
  PUMICE_EXPECT_ERROR(download("owner/other"), "cannot reach the hub at " + closed.url(), "no copy of owner/other");
}

TEST_F(Hub, KeepsTheOldCommitWhenAnUpdateFails) {
  const std::string folder = download();
  hub_.set_handler([&](const HttpRequest& request) {
    return request.path.ends_with(".json") ? serve(request, {}, std::string(40, 'd')) : HttpReply{.status = 500};
  });
  EXPECT_EQ(download(), folder);
  EXPECT_EQ(contents_of(repository_ + "/refs/main"), hub_commit);
}

TEST_F(Hub, MakesNoRequestOffline) {
  const std::string folder = download();
  hub_.take_requests();
  ::setenv("HF_HUB_OFFLINE", "true", 1);
  EXPECT_EQ(download(), folder);
  EXPECT_EQ(notices_, "");
  std::filesystem::remove_all(repository_ + "/.no_exist");
  EXPECT_EQ(download(), folder);
  EXPECT_EQ(notices_, "the cached copy of owner/model may be incomplete: it has no extra.json");
  std::filesystem::remove(repository_ + "/blobs/" + weights_checksum);
  PUMICE_EXPECT_ERROR(download(), "HF_HUB_OFFLINE", "no model.safetensors");
  EXPECT_TRUE(hub_.take_requests().empty());
}

TEST_F(Hub, ExplainsRefusals) {
  PUMICE_EXPECT_ERROR(hub::download("owner/model", {.required = {"absent.txt"}}), "owner/model@main has no absent.txt");
  hub_.set_handler([&](const HttpRequest& request) { return serve(request, {"pytorch_model.bin"}); });
  PUMICE_EXPECT_ERROR(download(), "pickle", "Convert");
  always({401, {{"X-Error-Message", "Gated"}}});
  PUMICE_EXPECT_ERROR(download(), "the hub refused", "owner/model", "HTTP 401: Gated", "HF_TOKEN");
  always({404, {{"X-Error-Code", "RevisionNotFound"}}});
  PUMICE_EXPECT_ERROR(download(), "the hub refused", "HTTP 404");
  always({404});
  PUMICE_EXPECT_ERROR(download(), "the hub refused", "HTTP 404");
  always({302, {{"Location", "/again"}}});
  PUMICE_EXPECT_ERROR(download(), "redirects");
}

TEST_F(Hub, WritesNothingOutsideTheCache) {
  for (const char* name : {"../model", "a/b/../..", "a/b/", "", "owner/model@../../x", "owner/model@"}) {
    PUMICE_EXPECT_ERROR(download(name), "not a hub name") << name;
  }
  PUMICE_EXPECT_ERROR(hub::download("owner/model", {.required = {"../x"}}), "'../x'");
  always({200, {{"X-Repo-Commit", hub_commit}, {"ETag", "../../../x"}}});
  PUMICE_EXPECT_ERROR(download(), "no checksum");
  always({200, {{"X-Repo-Commit", "../../../x"}, {"ETag", config_checksum}}});
  PUMICE_EXPECT_ERROR(download(), "no commit");
  always({302, {{"Location", "file://" + home_.path("x")}}});
  PUMICE_EXPECT_ERROR(download(), "not HTTP");
  EXPECT_TRUE(std::filesystem::is_empty(home_.folder()));
}

}  // namespace
}  // namespace pumice::test
