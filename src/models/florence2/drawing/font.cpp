#include "models/florence2/drawing/font.h"

#include "core/check.h"

#if PUMICE_FREETYPE
#include <ft2build.h>
#include FT_FREETYPE_H

#include <algorithm>
#include <list>
#include <map>
#include <mutex>

#include "core/platform/file.h"
#include "core/platform/system.h"
#endif

namespace pumice::florence2::drawing {

#if PUMICE_FREETYPE

namespace {

void find_font_files(const std::string& folder, int depth, std::map<std::string, std::string>& by_name) try {
  for (const auto& [name, kind] : platform::list_folder(folder)) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (kind == platform::FileKind::file) by_name[name] = path;
    if (kind == platform::FileKind::folder && depth > 0) find_font_files(path, depth - 1, by_name);
  }
} catch (const Error&) {
  return;
}

/// Those installed of some common fonts that between them cover most scripts, best first.
std::vector<std::string> system_fonts() {
  std::map<std::string, std::string> installed;
  for (const std::string& folder : platform::font_folders()) find_font_files(folder, 4, installed);
  std::vector<std::string> paths;
  for (const char* name :
       {"DejaVuSans.ttf", "NotoSans-Regular.ttf", "LiberationSans-Regular.ttf", "segoeui.ttf", "Helvetica.ttc",
        "FreeSans.ttf", "NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "wqy-zenhei.ttc", "DroidSansFallbackFull.ttf",
        "msyh.ttc", "malgun.ttf", "Arial Unicode.ttf"}) {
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
    static const std::vector<std::string> installed = system_fonts();
    for (const std::string& path : installed) add(path);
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
  /// FreeType's own way to open a file takes no UTF-8 on Windows.
  bool add(const std::string& path) try {
    const std::string_view bytes = files_.emplace_back(path).bytes();
    const auto* const start = reinterpret_cast<const FT_Byte*>(bytes.data());
    FT_Face face = nullptr;
    if (FT_New_Memory_Face(library_.get(), start, static_cast<FT_Long>(bytes.size()), 0, &face) != 0) return false;
    faces_.push_back(face);
    return true;
  } catch (const Error&) {
    return false;
  }

  std::mutex mutex_;
  std::list<platform::MappedFile> files_;
  std::unique_ptr<FT_LibraryRec_, decltype(&FT_Done_FreeType)> library_{nullptr, FT_Done_FreeType};
  std::vector<FT_Face> faces_;  ///< The library owns them.
};

#else

class Font::Outlines {
 public:
  explicit Outlines(const std::string& preferred) {
    if (!preferred.empty()) fail(ErrorKind::unsupported, "a font file needs a build with FreeType");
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

}  // namespace pumice::florence2::drawing
