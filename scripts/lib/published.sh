# shellcheck shell=bash disable=SC2154
# Published files that the tests read, kept in the ignored build/published/.

# Florence-2's tokenizer.json is BART's, byte for byte, and more mirrors of the hub have that.
install_published_tokenizer() {
  local file=$root/build/published/tokenizer.json
  local sum=847bbeab6174d66a88898f729d52fa8d355fafe1bea101cf960dd404581df70e
  local url=${HF_ENDPOINT:-https://huggingface.co}/facebook/bart-large-cnn/resolve/main/tokenizer.json
  [[ ! -f $file ]] || return 0
  say "Downloading the published tokenizer into build/published/"
  if curl --fail --silent --show-error --location --retry 3 --max-time 60 --create-dirs --output "$file.part" "$url" &&
    sha256sum --check --quiet <<<"$sum  $file.part" >&2; then
    mv "$file.part" "$file"
  else
    say "It did not come, so its test will be skipped."
  fi
}
