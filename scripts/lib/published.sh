# shellcheck shell=bash disable=SC2154
# Published files that the tests read, kept in the ignored build/published/.

# download_published REPOSITORY NAME SHA256 FOLDER
download_published() {
  local file=$4/$2 url=${HF_ENDPOINT:-https://huggingface.co}/$1/resolve/main/$2
  [[ -f $file ]] || {
    curl --fail --silent --show-error --location --retry 3 --max-time 600 --create-dirs --output "$file.part" "$url" &&
      sha256sum --check --quiet <<<"$3  $file.part" >&2 &&
      mv "$file.part" "$file"
  }
}

# Florence-2's tokenizer.json is BART's, byte for byte, and more mirrors of the hub have that.
install_published_tokenizer() {
  [[ ! -f $root/build/published/tokenizer.json ]] || return 0
  say "Downloading the published tokenizer into build/published/"
  download_published facebook/bart-large-cnn tokenizer.json \
    847bbeab6174d66a88898f729d52fa8d355fafe1bea101cf960dd404581df70e "$root/build/published" ||
    say "It did not come, so its test will be skipped."
}

# The folder appears only when it is whole.
install_published_whisper() {
  local folder=$root/build/published/whisper-tiny name sum
  [[ ! -d $folder ]] || return 0
  say "Downloading openai/whisper-tiny into build/published/"
  while read -r name sum; do
    download_published openai/whisper-tiny "$name" "$sum" "$folder.part" || {
      say "It did not come, so Whisper's tests will be skipped."
      return 0
    }
  done <<'END'
config.json ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98
generation_config.json a5d5325911f16e74001a72fa13d6e208eee51548f994646de1f4b4cc8b35b512
tokenizer.json 27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566
model.safetensors 7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395
END
  mv "$folder.part" "$folder"
}
