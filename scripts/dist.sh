#!/bin/sh
# Builds dist/commitlab-VERSION-OS-ARCH.tar.gz for each OS/ARCH, and dist/SHA256SUMS.
set -eu
version=$1
shift
rm -rf dist
for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=commitlab-$version-$os-$arch
	mkdir -p "dist/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch "${GO:-go}" build -trimpath -o "dist/$name/" \
		-ldflags "-s -w -X example.com/commitlab/internal/version.release=$version" ./cmd/...
	git ls-files README.md docs examples results pyproject.toml python | tar -cf - -T - | tar -xf - -C "dist/$name"
	tar -czf "dist/$name.tar.gz" -C dist "$name"
	rm -r "dist/$name"
done
cd dist
shasum -a 256 -- *.tar.gz >SHA256SUMS
cat SHA256SUMS
