#include "florence2/font.h"

#include "core/check.h"

#if PUMICE_FREETYPE
#include <ft2build.h>
#include FT_FREETYPE_H

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#endif

namespace pumice::cli {

#if PUMICE_FREETYPE

namespace {

/// Those installed of some common fonts that between them cover most scripts, best first.
std::vector<std::string> system_fonts() {
  namespace fs = std::filesystem;
  std::map<std::string, std::string> installed;
  for (const char* folder : {"/usr/share/fonts", "/usr/local/share/fonts"}) {
    std::error_code error;
    for (fs::recursive_directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
      installed[entry->path().filename()] = entry->path();
    }
  }
  std::vector<std::string> paths;
  for (const char* name :
       {"DejaVuSans.ttf", "NotoSans-Regular.ttf", "LiberationSans-Regular.ttf", "FreeSans.ttf",
        "NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "wqy-zenhei.ttc", "DroidSansFallbackFull.ttf"}) {
    if (installed.contains(name)) paths.push_back(installed[name]);
  }
  return paths;
}

}  // namespace

class Font::Outlines {
 public:
  explicit Outlines(const std::string& preferred) {
    FT_Library library = nullptr;
    if (FT_Init_FreeType(&library) != 0) fail(ErrorKind::out_of_memory, "cannot start FreeType");
    library_.reset(library);
    if (!preferred.empty() && !add(preferred)) fail(ErrorKind::invalid_file, "{}: cannot read it as a font", preferred);
    for (const std::string& path : system_fonts()) add(path);
  }

  std::optional<Glyph> glyph(char32_t code, int size) {
    const std::lock_guard lock(mutex_);
    for (FT_Face face : faces_) {
      if (FT_Get_Char_Index(face, code) == 0 || FT_Set_Pixel_Sizes(face, 0, size) != 0 ||
          FT_Load_Char(face, code, FT_LOAD_RENDER | FT_LOAD_NO_BITMAP) != 0) {
        continue;
      }
      const FT_Bitmap& bitmap = face->glyph->bitmap;
      if (bitmap.pixel_mode != FT_PIXEL_MODE_GRAY) continue;
      Glyph glyph{static_cast<int>(bitmap.width), static_cast<int>(bitmap.rows), face->glyph->bitmap_left,
                  face->glyph->bitmap_top, static_cast<int>(face->glyph->advance.x / 64)};
      for (int y = 0; y < glyph.height; ++y) {
        std::copy_n(bitmap.buffer + y * bitmap.pitch, glyph.width, std::back_inserter(glyph.coverage));
      }
      return glyph;
    }
    return std::nullopt;
  }

 private:
  bool add(const std::string& path) {
    FT_Face face = nullptr;
    if (FT_New_Face(library_.get(), path.c_str(), 0, &face) != 0) return false;
    faces_.push_back(face);
    return true;
  }

  std::mutex mutex_;
  std::unique_ptr<FT_LibraryRec_, decltype(&FT_Done_FreeType)> library_{nullptr, FT_Done_FreeType};
  std::vector<FT_Face> faces_;  ///< The library owns them.
};

#else

class Font::Outlines {
 public:
  explicit Outlines(const std::string& preferred) {
    if (!preferred.empty()) fail(ErrorKind::unsupported, "--font needs a build with FreeType");
  }
  std::optional<Glyph> glyph(char32_t, int) { return std::nullopt; }
};

#endif

Font::Font(const std::string& preferred) : outlines_(std::make_unique<Outlines>(preferred)) {}

Font::~Font() = default;

Glyph Font::glyph(char32_t code, int size) const {
  const std::optional<Glyph> glyph = outlines_->glyph(code, size);
  return glyph ? *glyph : built_in_glyph(code, size);
}

}  // namespace pumice::cli
