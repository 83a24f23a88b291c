#pragma once

// What the formats share: images in order, with instances that are checked, clipped and numbered by class.

#include <string>
#include <vector>

#include <pumice/florence2_dataset.h>

#include "models/florence2/drawing/canvas.h"

namespace pumice::florence2::datasets {

using drawing::Point;
using Ring = std::vector<Point>;

struct Instance {
  std::string label;
  float score = 0;
  /// At least one, inside the image, and each with an area. A box is its four corners.
  std::vector<Ring> rings = {};
  Box bounds = {};
  std::size_t class_index = 0;
};

struct Sample {
  std::string path;
  Size size;
  std::string name = {};  ///< The path from the dataset's `image_folder`.
  std::string stem = {};  ///< `name` as one file name with no extension, unique in any case of its letters.
  std::vector<Instance> instances = {};
};

struct Dataset {
  std::string image_folder;     ///< From the root.
  std::vector<Sample> samples;  ///< In byte order of their names.
  std::vector<std::string> classes;
  bool has_polygons = false;  ///< Readers want an outline for every instance or for none.
  std::vector<std::string> notices;
};

/// Names count from the deepest folder that holds the images and `folders`.
Dataset gather(const std::vector<DatasetImage>& images, const std::vector<std::string>& classes,
               const std::vector<std::string>& folders = {});

/// Throws if the options are wrong, or a dataset would replace one that another program made.
void check_options(const DatasetOptions& options);

/// The hidden files that list what was written, for `update_files`.
std::string coco_record(const std::string& path);
inline std::string folder_record(const std::string& folder) { return folder + "/.pumice-files"; }

double area_of(const Ring& ring);

/// `text` as part of a file's name on any system: %XX for each byte that some cannot take, and cut between
/// characters to `most_bytes`.
std::string name_part(std::string_view text, std::size_t most_bytes);

/// Each writes what `DatasetOptions` names after it.
void write_coco(const Dataset& dataset, const std::string& path);
void write_yolo(const Dataset& dataset, const std::string& folder);
void write_masks(const Dataset& dataset, const std::string& folder);

}  // namespace pumice::florence2::datasets
