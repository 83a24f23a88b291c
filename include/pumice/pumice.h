#pragma once

// Everything needed to build, compile and run a graph.

#include <pumice/compile.h>
#include <pumice/device.h>
#include <pumice/error.h>
#include <pumice/graph.h>
#include <pumice/npy.h>
#include <pumice/ops.h>
#include <pumice/safetensors.h>
#include <pumice/tensor.h>
#include <pumice/weights.h>
