#!/bin/sh
# Install streamnb from the bundle that this file is in. It needs Python, and nothing else.
set -eu
target=${1:-/opt/streamnb} bundle=$(dirname "$0")
python=${PYTHON:-python3}
wanted=$(cat "$bundle/platform")
found=$("$python" -c 'import platform, sys
print(platform.machine() if sys.maxsize > 2**32 else "32-bit", "Python %d.%d" % sys.version_info[:2])')
if [ "$found" != "$wanted" ]; then
    echo "this bundle is for $wanted, but here is $found; build one that fits, or set PYTHON" >&2
    exit 1
fi
umask 022
# In an upgrade, venv would keep the links to an earlier Python.
[ ! -f "$target/pyvenv.cfg" ] || rm -f "$target"/bin/python*
"$python" -m venv --without-pip "$target"
# Debian's Python comes without pip, so pip runs from its own wheel.
set -- "$bundle"/wheels/pip-*.whl
"$target/bin/python" "$1/pip" --isolated install --quiet --no-index --force-reinstall \
    --find-links "$bundle/wheels" --require-hashes --requirement "$bundle/requirements.txt"
"$target/bin/streamnb" --version
