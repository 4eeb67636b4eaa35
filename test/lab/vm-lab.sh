#!/usr/bin/env bash
# The image of a Debian machine that boots under QEMU, with systemd and cgroup v2. Run as root.
#
#   vm-lab.sh install DIR   installs QEMU, and makes DIR/vmlinuz and DIR/disk.raw unless they are there
#
# The machine gets its address by DHCP. It mounts a disk with the label "files" at /opt/files, and lets root and the
# user "dev" in by SSH with the keys in that disk's authorized_keys.
set -euo pipefail

packages=systemd-sysv,udev,dbus,dbus-user-session,libpam-systemd,linux-image-cloud-amd64,tiny-initramfs,kmod,openssh-server
packages+=,containerd,runc,containernetworking-plugins,iptables,nftables,iproute2,uidmap

configure() {
	local root=$1
	echo vm >"$root/etc/hostname"
	printf '127.0.0.1 localhost vm\n' >"$root/etc/hosts"
	printf 'nameserver 10.0.2.3\n' >"$root/etc/resolv.conf"
	printf 'LABEL=root / ext4 defaults 0 0\nLABEL=files /opt/files ext4 ro 0 0\n' >"$root/etc/fstab"
	printf '[Match]\nName=e*\n[Network]\nDHCP=ipv4\n' >"$root/etc/systemd/network/ethernet.network"
	printf 'AuthorizedKeysFile /opt/files/authorized_keys\nStrictModes no\nLoginGraceTime 0\n' >"$root/etc/ssh/sshd_config.d/lab.conf"
	chroot "$root" useradd --create-home --shell /bin/bash dev
	systemctl --root "$root" enable systemd-networkd
	# The second would start as a service, which each test decides for itself.
	systemctl --root "$root" disable apt-daily.timer containerd apt-daily-upgrade.timer
	# Without hardware support each of these takes many seconds at boot.
	systemctl --root "$root" mask ldconfig systemd-hwdb-update systemd-journal-catalog-update
}

install() {
	local dir=${1:?name a directory}
	if ! command -v qemu-system-x86_64 mmdebstrap ssh | wc -l | grep -qx 3; then
		apt-get -qq update
		DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends qemu-system-x86 mmdebstrap e2fsprogs openssh-client
	fi
	[[ ! -e $dir/disk.raw ]] || return 0
	mkdir -p "$dir"
	root=$(mktemp -d)
	trap 'rm -rf --one-file-system "$root"' EXIT
	chmod 755 "$root"
	mmdebstrap --quiet --variant=apt --architectures=amd64 --include="$packages" trixie "$root"
	configure "$root"
	cp "$root"/boot/vmlinuz-* "$dir/vmlinuz"
	mke2fs -q -F -t ext4 -L root -d "$root" "$dir/disk.new" 8G
	mv "$dir/disk.new" "$dir/disk.raw"
}

case ${1:-} in
install) "$@" ;;
*) echo "usage: $0 install DIR" >&2 && exit 2 ;;
esac
