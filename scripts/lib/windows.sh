# shellcheck shell=bash disable=SC2154
# Pumice's dependencies for Windows, and the zip. `folder` is the build's.

triple=x86_64-w64-mingw32
conda_prefix=$folder/conda
libraries=$conda_prefix/Library
cross=(-G Ninja --log-level=NOTICE --toolchain "$root/cmake/mingw-w64.cmake" -DCMAKE_BUILD_TYPE=Release
  "-DCMAKE_FIND_ROOT_PATH=$libraries" "-DCMAKE_PREFIX_PATH=$libraries")
export PKG_CONFIG_LIBDIR=$libraries/lib/pkgconfig

# conda-forge's are built by MSVC, which suits libraries in C.
fetch_c_libraries() {
  rm -rf "$conda_prefix"
  CONDA_SUBDIR=win-64 CONDA_OVERRIDE_WIN=10 toolchain=$conda_prefix conda_install \
    libjpeg-turbo libpng libwebp-base libtiff pcre2 libcurl openssl zlib libfreetype6 ||
    die "The libraries for Windows come from conda-forge, and need micromamba, mamba or conda."
}

# Debian's headers serve any system. conda-forge's FreeType comes without its own.
copy_headers() {
  mkdir -p "$libraries/share/cmake"
  cp -r /usr/include/{nlohmann,CLI,xxhash.h,freetype2,onnx,google} "$libraries/include/"
  cp -r /usr/share/cmake/{nlohmann_json,CLI11} "$libraries/share/cmake/"
  cp "$libraries/bin/freetype.dll" "$libraries/lib/libfreetype.dll.a" # The linker reads a DLL as its own import library.
}

# Those in C++ need our compiler. apt keeps its lists of sources in the build folder, so the system's stay as they are.
build_cpp_libraries() (
  rm -rf "$folder/sources"
  mkdir -p "$folder/sources/lists/partial"
  cd "$folder/sources" || exit
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Created-By: Packages' |
    grep -E " $(source /etc/os-release && echo "$VERSION_CODENAME") (main|universe)$" | sort -u >sources.list
  apt=(apt-get -qq -o "APT::Sandbox::User=$(id -un)" -o "Dir::State=$PWD" -o "Dir::Cache=$PWD"
    -o "Dir::Etc::SourceList=$PWD/sources.list" -o "Dir::Etc::SourceParts=/dev/null")
  "${apt[@]}" update
  "${apt[@]}" source fmtlib highway >/dev/null
  options=(--no-warn-unused-cli -Wno-dev "-DCMAKE_INSTALL_PREFIX=$folder/cpp" -DCMAKE_CXX_FLAGS_RELEASE="-O1 -DNDEBUG"
    -DFMT_{DOC,TEST}"=OFF" -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}"=OFF" -DBUILD_{TESTING,GMOCK}"=OFF")
  for source in fmtlib-*/ highway-*/ /usr/src/googletest/; do
    [[ $source != */googletest/ ]] || options+=(-DCMAKE_CXX_FLAGS_RELEASE=-O0)
    into=build-$(basename "$source")
    { cmake -S "$source" -B "$into" "${cross[@]}" "${options[@]}" && build "$into" install; } >log 2>&1 || die "$(cat log)"
  done
)

install_windows_libraries() {
  [[ ! -f $folder/libraries-are-ready ]] || return 0
  fetch_c_libraries &
  build_cpp_libraries
  wait $!
  copy_headers
  cp -r "$folder/cpp/." "$libraries"
  touch "$folder/libraries-are-ready"
}

# add_dll FOLDER NAME: copies a DLL there, and its licence, unless it is part of Windows 10.
add_dll() {
  local from record licences
  [[ ! -f $1/bin/$2 && $2 != api-ms-* && $2 != ucrtbase.dll ]] || return 0
  from=$(find "$libraries/bin" -maxdepth 1 -iname "$2")
  if [[ -n $from ]]; then
    record=$(grep -l -F "\"Library/bin/${from##*/}\"" "$conda_prefix"/conda-meta/*.json)
    licences=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")/info/licenses
    [[ $2 == freetype.dll ]] || cp -r -T "$licences" "$1/share/doc/$(basename "$record" .json)"
  else
    from=$("$triple-g++-posix" -print-file-name="$2")
    [[ -f $from ]] || return 0
  fi
  cp "$from" "$1/bin/$2"
  [[ $from == "$libraries"/* ]] || "$triple-strip" "$1/bin/$2"
  add_dlls_of "$1" "$1/bin/$2"
}

imports_of() { "$triple-objdump" -p "$@" | sed -n 's/^\s*DLL Name: //p' | tr '[:upper:]' '[:lower:]' | sort -u; }

# add_dlls_of FOLDER BINARY...
add_dlls_of() {
  local name
  for name in $(imports_of "${@:2}"); do add_dll "$1" "$name"; done
}

# make_zip BUILD ZIP COMPRESSION_LEVEL
make_zip() {
  local stage package
  stage=$1/stage/$(basename "$2" .zip)
  rm -rf "$1/stage" "$2"
  cmake --install "$1" --prefix "$stage" --strip >/dev/null
  add_dlls_of "$stage" "$stage"/bin/*
  # What is compiled into our own files, the compiler's DLLs, and FreeType, whose conda package has no licence.
  for package in lib{fmt,hwy,xxhash,cli11,freetype}-dev nlohmann-json3-dev gcc-mingw-w64-base mingw-w64-common; do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$stage/share/doc/${package%-dev}/copyright"
  done
  (cd "$1/stage" && zip -q -r "-$3" "$2" .)
}
