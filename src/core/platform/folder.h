#pragma once

// The names in the file system. A failure that is thrown is an `invalid_file` error, with the path and the reason.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <pumice/export.h>

namespace pumice::platform {

/// What cannot be part of a name, beside '/' and NUL, since it would lead out of the folder.
#ifdef _WIN32
inline constexpr std::string_view reserved_in_names = "\\:";
#else
inline constexpr std::string_view reserved_in_names = "";
#endif

/// `other` is a pipe, a socket or a device.
enum class FileKind { missing, file, folder, other };

/// These follow symbolic links.
PUMICE_API FileKind kind_of(const std::string& path);
inline bool exists(const std::string& path) { return kind_of(path) != FileKind::missing; }
inline bool is_file(const std::string& path) { return kind_of(path) == FileKind::file; }
inline bool is_folder(const std::string& path) { return kind_of(path) == FileKind::folder; }
/// 0 for all but a file.
PUMICE_API std::uint64_t size_of(const std::string& path);
/// When it was last written, in the system's own units.
PUMICE_API std::uint64_t modification_time(const std::string& path);

/// As `exists`, but a link that leads nowhere counts too.
PUMICE_API bool name_is_taken(const std::string& path);

struct FolderEntry {
  std::string name;
  FileKind kind;
};
/// In byte order of their names.
PUMICE_API std::vector<FolderEntry> list_folder(const std::string& folder);

/// From the root, with links left as they are.
PUMICE_API std::string absolute_path(const std::string& path);
/// From the root, with the links followed in as much of it as exists. Empty if they cannot be.
PUMICE_API std::string real_path(const std::string& path);
/// Where a chain of symbolic links ends, whether or not a file is there. `path` itself if it is no link.
PUMICE_API std::string follow_links(const std::string& path);

/// Makes the folder that `path` lies in, and those above it.
PUMICE_API void make_parent_folders(const std::string& path);
/// Replaces `to` in one step.
PUMICE_API void rename_file(const std::string& from, const std::string& to);

/// These three say whether they worked.
PUMICE_API bool remove_file(const std::string& path);
PUMICE_API bool copy_file(const std::string& from, const std::string& to);
/// `target` starts from the link's folder. On Windows the link is a hard one, since a symbolic one needs a privilege.
PUMICE_API bool link_file(const std::string& target, const std::string& link);

}  // namespace pumice::platform
