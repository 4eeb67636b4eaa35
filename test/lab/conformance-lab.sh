#!/usr/bin/env bash
# Builds Kubernetes' conformance suite, and the parts of stand-ins for its images. Run as root.
#
#   conformance-lab.sh install DIR MODULE   fills DIR, from the Kubernetes that the Go module in MODULE pins
set -euo pipefail

# What the suite's scripts call. busybox has the rest.
packages=bash,coreutils,curl,netcat-openbsd,iproute2,bind9-dnsutils,nginx,libc-bin,busybox-static,socat,grep,sed

# base FILE makes an archive of those packages. Debian's busybox sh would drop variables with a dash in the name.
base() {
	local root=$work/root applet
	mmdebstrap --quiet --variant=extract --include=$packages bookworm "$root"
	rm -rf "$root"/{dev,usr/share/{doc,locale,man,info},var/{cache,lib/apt},etc/{resolv.conf,hostname}}
	ln -sf bash "$root/bin/sh"
	ln -sf nc.openbsd "$root/bin/nc"
	for applet in $("$root/bin/busybox" --list); do
		compgen -G "$root/*bin/$applet" >/dev/null || compgen -G "$root/usr/*bin/$applet" >/dev/null || ln -s busybox "$root/bin/$applet"
	done
	printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\nuser-defined-in-image:x:1000:1000::/:/bin/sh\n' >"$root/etc/passwd"
	printf 'root:x:0:\nnogroup:x:65534:\nuser-defined-in-image:x:1000:\ngroup-defined-in-image:x:50000:user-defined-in-image\n' >"$root/etc/group"
	echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
	mkdir -p "$root"/{tmp,run,uploads,etc/nginx,usr/share/nginx/html,var/{lib,log}/nginx}
	chmod 1777 "$root/tmp"
	echo 'daemon off; events {} http { server { listen 80; root /usr/share/nginx/html; } }' >"$root/etc/nginx/nginx.conf"
	tar -C "$root" -cf "$1" .
}

install() {
	local dir=${1:?name a directory} module=${2:?name a module} source version
	[[ ! -d $dir ]] || return 0
	command -v mmdebstrap >/dev/null || { apt-get -qq update && DEBIAN_FRONTEND=noninteractive apt-get -qq install mmdebstrap; }
	work=$(mktemp -d)
	trap 'rm -rf --one-file-system "$work"' EXIT
	chmod 755 "$work"
	local out=$work/out
	mkdir "$out"
	# The tests only wait and compare, and take half as long to compile without optimization.
	local quickly='-gcflags=k8s.io/kubernetes/...=-N -l -dwarf=false'
	go -C "$module" mod download k8s.io/kubernetes
	read -r source version < <(go -C "$module" list -m -f '{{.Dir}} {{.Version}}' k8s.io/kubernetes)
	local stamp='-X k8s.io/component-base/version.git'
	go -C "$module" test -c -vet=off "$quickly" -ldflags "-s -w ${stamp}Version=$version ${stamp}Major=1 ${stamp}Minor=$(cut -d. -f2 <<<"$version")" \
		-o "$out" k8s.io/kubernetes/test/e2e
	go -C "$module" build "$quickly" -ldflags='-s -w' -o "$out" \
		k8s.io/kubernetes/test/images/{agnhost,nonewprivs} github.com/onsi/ginkgo/v2/ginkgo k8s.io/sample-apiserver
	gcc -Os -static -o "$out/pause" "$source/build/pause/linux/pause.c"
	cp -r --no-preserve=mode "$source"/test/images/{agnhost/porter/localhost.{crt,key},nautilus,kitten} "$out"
	MAMBA_REGISTER_ENVS=false micromamba create --yes --quiet --no-deps --prefix "$work/etcd" --override-channels --channel conda-forge etcd==3.4.16
	cp "$work/etcd/bin/etcd" "$out"
	base "$out/base.tar"
	mkdir -p "$(dirname "$dir")"
	mv "$out" "$dir"
}

case ${1:-} in
install) "$@" ;;
*) echo "usage: $0 install DIR MODULE" >&2 && exit 2 ;;
esac
