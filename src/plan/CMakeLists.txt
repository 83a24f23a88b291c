target_sources(pumice PRIVATE
  builder.cpp kernel.cpp layout.cpp lowering.cpp plan.cpp remap.cpp schedule.cpp view.cpp
  kernels/attention.cpp kernels/conv.cpp kernels/elementwise.cpp kernels/fft_conv.cpp kernels/matmul.cpp kernels/movement.cpp)
