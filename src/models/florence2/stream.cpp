#include <pumice/florence2.h>

#include <unordered_map>

#include "core/check.h"
#include "models/florence2/model_data.h"

namespace pumice::florence2 {

struct detail::StreamData {
  struct Reading {
    Task task;
    Size size;
  };

  StreamData(std::shared_ptr<ModelData> shared, int batch)
      : model(std::move(shared)), scheduler(std::in_place, model->engine, batch) {}
  StreamData(const StreamData&) = delete;
  StreamData& operator=(const StreamData&) = delete;
  // Its sessions go back to the engine, which another thread may be using.
  ~StreamData() {
    std::unique_lock lock(model->mutex, std::defer_lock);
    if (model->holder != std::this_thread::get_id()) lock.lock();
    scheduler.reset();
  }

  std::shared_ptr<ModelData> model;
  std::optional<Scheduler> scheduler;
  std::unordered_map<std::int64_t, Reading> readings = {};
};

Stream Model::stream(int batch) const {
  PUMICE_CHECK(batch >= 0 && batch <= 1 << 24, "stream: the batch is {}", batch);
  return Stream(std::make_unique<detail::StreamData>(data_, batch));
}

Stream::Stream(std::unique_ptr<detail::StreamData> data) : data_(std::move(data)) {}
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

EncodedImage Stream::encode(const PreparedImage& image) const { return {*data_->model, image}; }

bool Stream::empty() const { return data_->scheduler->empty(); }

bool Stream::has_room() const {
  const EngineTurn turn(*data_->model);
  return data_->scheduler->has_room();
}

std::int64_t Stream::add(const EncodedImage& image, const Request& request) {
  detail::ModelData& model = *data_->model;
  const EngineTurn turn(model);
  if (empty()) data_->readings.clear();
  Query query = checked(model.engine, model.query_for(image.features(), image.size(), request));
  const std::int64_t id = data_->scheduler->add(std::move(query));
  data_->readings[id] = {request.task, image.size()};
  data_->scheduler->encode_ahead();
  return id;
}

std::vector<Outcome<Result>> Stream::advance() {
  const EngineTurn turn(*data_->model);
  std::vector<Outcome<Result>> outcomes;
  for (Outcome<generate::Sequence>& outcome : data_->scheduler->advance()) {
    const detail::StreamData::Reading reading = data_->readings.extract(outcome.id()).mapped();
    outcomes.push_back(converted<Result>(outcome.id(), outcome, [&](const generate::Sequence& answer) {
      return data_->model->result_of(answer, reading.task, reading.size);
    }));
  }
  return outcomes;
}

}  // namespace pumice::florence2
