#!/bin/sh
# Fails if an exported package has changed in a way that would break a program written
# against a release. Usage, from the root of a clone: apidiff.sh APIDIFF COMMIT
set -eu
apidiff=$(realpath "$1")
release=$2
module=$(${GO:-go} list -m)

# A shallow checkout, as CI makes, lacks the release. Fetching needs its full hash.
git cat-file -e "$release^{commit}" 2>/dev/null || git fetch --quiet --depth 1 origin "$release"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/release"
git archive --output "$work/release.tar" "$release"
tar -xf "$work/release.tar" -C "$work/release"
(cd "$work/release" && "$apidiff" -m -w "$work/release.api" "$module")

# apidiff exits with 0 whatever it finds, and names each internal package that it skips.
"$apidiff" -m -incompatible "$work/release.api" "$module" >"$work/changes" 2>"$work/log" || {
	cat "$work/log" >&2
	exit 2
}
if [ -s "$work/changes" ]; then
	echo "These changes would break programs written against $release:" >&2
	cat "$work/changes" >&2
	exit 1
fi
echo "The exported API is compatible with $release."
