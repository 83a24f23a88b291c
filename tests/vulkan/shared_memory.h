#pragma once

#include <map>
#include <optional>
#include <span>

#include "backends/vulkan/dispatch.h"

namespace pumice::test {

/// The SPIR-V specification's numbers for integer and logical operations, over `a`'s values.
inline std::optional<std::uint32_t> spirv_result(unsigned opcode, const std::vector<std::uint32_t>& a) {
  switch (opcode) {
    case 128: return a[0] + a[1];
    case 130: return a[0] - a[1];
    case 132: return a[0] * a[1];
    case 134: return a[1] == 0 ? 0 : a[0] / a[1];
    case 137: return a[1] == 0 ? 0 : a[0] % a[1];
    case 166: return a[0] | a[1];
    case 167: return a[0] & a[1];
    case 168: return a[0] == 0;
    case 169: return a[0] != 0 ? a[1] : a[2];
    case 170: return a[0] == a[1];
    case 171: return a[0] != a[1];
    case 172: return a[0] > a[1];
    case 174: return a[0] >= a[1];
    case 176: return a[0] < a[1];
    case 178: return a[0] <= a[1];
    default: return std::nullopt;
  }
}

/// What a pipeline's shader declares as `shared`, read from its SPIR-V. Throws if a size cannot be worked out.
inline std::int64_t shared_bytes_of(const vulkan::PipelineKey& pipeline) {
  constexpr unsigned spec_id = 1, polls_id = 106, workgroup = 4, header_words = 5;
  std::map<unsigned, std::uint32_t> values;
  std::map<unsigned, std::int64_t> sizes;  // Of types; for a pointer, of what it points to.
  std::int64_t total = 0;
  const std::span code(pipeline.module->code, pipeline.module->bytes / 4);
  for (std::size_t at = header_words; at < code.size(); at += code[at] >> 16) {
    const std::span w = code.subspan(at + 1, (code[at] >> 16) - 1);
    switch (const unsigned opcode = code[at] & 0xFFFF) {
      case 71:  // OpDecorate, which comes before any constant
        if (w[1] == spec_id && w[2] < pipeline.constants.size()) values[w[0]] = pipeline.constants.at(w[2]);
        if (w[1] == spec_id && w[2] == polls_id) values[w[0]] = pipeline.polls;
        break;
      case 41:  // OpConstantTrue
      case 42: values[w[1]] = opcode == 41; break;
      case 43: values[w[1]] = w[2]; break;  // OpConstant
      case 52: {                            // OpSpecConstantOp
        std::vector<std::uint32_t> operands;
        for (const unsigned id : w.subspan(3)) {
          if (values.contains(id)) operands.push_back(values[id]);
        }
        const auto result = operands.size() + 3 == w.size() ? spirv_result(w[2], operands) : std::nullopt;
        if (result) values[w[1]] = *result;
        break;
      }
      case 20: sizes[w[0]] = 4; break;  // OpTypeBool
      case 21:                          // OpTypeInt
      case 22: sizes[w[0]] = w[1] / 8; break;
      case 23: sizes[w[0]] = sizes.at(w[1]) * w[2]; break;  // OpTypeVector
      case 28:                                              // OpTypeArray
        if (sizes.contains(w[1]) && values.contains(w[2])) sizes[w[0]] = sizes[w[1]] * values[w[2]];
        break;
      case 30:  // OpTypeStruct
        for (const unsigned member : w.subspan(1)) sizes[w[0]] += sizes.contains(member) ? sizes[member] : 4;
        break;
      case 32:  // OpTypePointer
        if (w[1] == workgroup) sizes[w[0]] = sizes.at(w[2]);
        break;
      case 59: total += w[2] == workgroup ? sizes.at(w[0]) : 0; break;  // OpVariable
      default: break;
    }
  }
  return total;
}

}  // namespace pumice::test
