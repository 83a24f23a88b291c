add_executable(pumice-finetune main.cpp ../florence2/checkpoint.cpp)
target_link_libraries(pumice-finetune PRIVATE pumice::florence2 pumice_cli)
