find_package(nlohmann_json 3.9 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Freetype)

pumice_add_library(pumice_florence2
  answers.cpp
  bart.cpp
  checkpoint.cpp
  config.cpp
  engine.cpp
  graphs.cpp
  lora.cpp
  model.cpp
  scheduler.cpp
  search_settings.cpp
  sizing.cpp
  stream.cpp
  tasks.cpp
  vision.cpp
  vocabulary.cpp
  weight_names.cpp)
target_link_libraries(pumice_florence2
  PUBLIC pumice::pumice pumice::hub pumice::image pumice::tokenizer
  PRIVATE ZLIB::ZLIB $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

target_sources(pumice_florence2 PRIVATE
  datasets/coco.cpp datasets/dataset.cpp datasets/masks.cpp datasets/own_files.cpp datasets/yolo.cpp
  drawing/built_in_font.cpp drawing/canvas.cpp drawing/draw.cpp drawing/font.cpp
  finetune/adapter_layout.cpp finetune/annotations.cpp finetune/examples.cpp finetune/finetune.cpp
  finetune/image_store.cpp finetune/loss_graph.cpp finetune/loss_plot.cpp finetune/saved_run.cpp finetune/trainer.cpp
  jobs/export.cpp jobs/file_id.cpp jobs/file_kinds.cpp jobs/inputs.cpp jobs/job.cpp jobs/journal.cpp
  jobs/json_lines.cpp jobs/picture_file.cpp jobs/pipeline.cpp jobs/request_file.cpp jobs/resume.cpp jobs/run.cpp
  jobs/view.cpp jobs/workers.cpp)
# Without FreeType, labels are drawn in a built-in ASCII font.
target_compile_definitions(pumice_florence2 PRIVATE PUMICE_FREETYPE=$<BOOL:${FREETYPE_FOUND}>)
if(FREETYPE_FOUND)
  target_link_libraries(pumice_florence2 PRIVATE Freetype::Freetype)
endif()
set(pumice_freetype ${FREETYPE_FOUND} PARENT_SCOPE)
