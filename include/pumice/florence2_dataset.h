#pragma once

// Florence-2's boxes and polygons as COCO, YOLO and mask images. docs/datasets.md has the formats.

#include <string>
#include <vector>

#include <pumice/florence2.h>

namespace pumice::florence2 {

/// Any of the three formats may be written at once. An empty path leaves one out.
struct DatasetOptions {
  /// A JSON file.
  std::string coco = {};
  /// A folder for data.yaml, labels/ and images/.
  std::string yolo = {};
  /// A folder for one PNG an instance.
  std::string masks = {};
  /// The class names in order; shapes with other labels are left out. When empty, all the labels, sorted.
  std::vector<std::string> classes = {};
};

struct DatasetImage {
  std::string path;
  /// What the answers' coordinates refer to.
  Size size;
  /// Those that are only text add nothing.
  std::vector<Answer> answers = {};
};

/// Makes each dataset hold these images and no others. It replaces and removes only files that it wrote itself, and
/// throws if another is in the way. Returns sentences to show the user, about shapes that were left out.
PUMICE_API std::vector<std::string> write_dataset(const std::vector<DatasetImage>& images,
                                                  const DatasetOptions& options);

/// Reads a UTF-8 file with one class name a line.
PUMICE_API std::vector<std::string> load_classes(const std::string& path);

}  // namespace pumice::florence2
