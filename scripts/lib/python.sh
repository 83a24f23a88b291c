# shellcheck shell=bash disable=SC2154
# Python packages, kept in the ignored .venv/.

venv=$root/.venv
onnx_node_tests=$venv/onnx-1.21/onnx/backend/test/data/node

pip_install() {
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv" >&2 || return
  "$venv/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
}

# Only the package's data is read, so its dependencies stay out.
install_onnx_node_tests() {
  [[ ! -d $onnx_node_tests ]] || return 0
  say "Installing ONNX's node tests into .venv/"
  pip_install --no-deps --upgrade --target "$venv/onnx-1.21" onnx==1.21.0 ||
    say "pip could not fetch them, so they will be skipped."
}

# Apart from the linters, or mypy would check the scripts against these packages' types.
install_dataset_readers() {
  [[ ! -d $venv/dataset-readers ]] || return 0
  say "Installing pycocotools and supervision into .venv/"
  pip_install --no-compile --target "$venv/dataset-readers" pycocotools==2.0.11 supervision==0.34.1 ||
    say "pip could not fetch them, so the tests that read datasets back will be skipped."
}

install_linters() {
  ! cmp -s "$root/.ci/requirements.txt" "$venv/requirements.txt" || return 0
  say "Installing the Python linters into .venv/"
  pip_install --requirement "$root/.ci/requirements.txt"
  cp "$root/.ci/requirements.txt" "$venv/"
}
