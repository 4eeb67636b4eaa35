#!/usr/bin/env bash
# The image of a Debian machine that boots under QEMU, with systemd and cgroup v2. Run as root.
#
#   vm-lab.sh install DIR   installs QEMU, and makes these in DIR unless they are there
#     vmlinuz        the kernel
#     debian.raw     a disk on which containerd is installed and not started
#     ignition.raw   a disk that has never booted, with Flatcar's habits
#     initrd         runs Ignition
#
# The machine gets its address by DHCP. It mounts a disk with the label "files" at /opt/files, and lets root and the
# user "dev" in by SSH with the keys in that disk's authorized_keys.
set -euo pipefail

packages=systemd-sysv,udev,dbus,dbus-user-session,libpam-systemd,linux-image-cloud-amd64,dracut,dracut-network,ignition,curl,kmod,openssh-server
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

# Debian's Ignition always sets SELinux's labels, which this machine has no use for.
make_initrd() {
	local root=$1
	mkdir -p "$root/etc/selinux/none/contexts/files"
	touch "$root/etc/selinux/none/contexts/files/file_contexts"
	printf 'SELINUX=disabled\nSELINUXTYPE=none\n' >"$root/etc/selinux/config"
	printf '#!/bin/sh\ncat >/dev/null\n' | command install /dev/stdin "$root/usr/sbin/setfiles"
	unshare --mount sh -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; exec chroot "$0" "$@"' "$root" \
		dracut --quiet --force --no-hostonly --no-compress --install setfiles --drivers 'qemu_fw_cfg virtio_net virtio_blk' \
		--modules 'base systemd systemd-initrd dracut-systemd kernel-modules rootfs-block udev-rules systemd-networkd ignition' \
		/initrd "$(ls "$root/lib/modules")"
}

# Flatcar has no CNI plugins, keeps containerd's configuration under /usr, and has a service that reboots it.
imitate_flatcar() {
	local root=$1
	rm -r "$root/usr/lib/cni" "$root/etc/containerd"
	mkdir -p "$root/usr/share/containerd" "$root/usr/lib/systemd/system/containerd.service.d"
	cat >"$root/usr/share/containerd/config.toml" <<-END
		version = 2
		[plugins."io.containerd.grpc.v1.cri"]
		cni.bin_dir = "/opt/cni/bin"
		containerd.runtimes.runc = {runtime_type = "io.containerd.runc.v2", options = {SystemdCgroup = true}}
	END
	cat >"$root/usr/lib/systemd/system/containerd.service.d/config.conf" <<-'END'
		[Service]
		Environment=CONTAINERD_CONFIG=/usr/share/containerd/config.toml
		ExecStart=
		ExecStart=/usr/bin/containerd --config ${CONTAINERD_CONFIG}
	END
	printf '[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n' >"$root/usr/lib/systemd/system/locksmithd.service"
	systemctl --root "$root" enable locksmithd
	# With this file empty, systemd applies no preset.
	: >"$root/etc/machine-id"
}

install() {
	local dir=${1:?name a directory}
	if ! command -v qemu-system-x86_64 mmdebstrap ssh | wc -l | grep -qx 3; then
		apt-get -qq update
		DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends qemu-system-x86 mmdebstrap e2fsprogs openssh-client
	fi
	[[ ! -e $dir/ignition.raw ]] || return 0
	mkdir -p "$dir"
	root=$(mktemp -d)
	trap 'rm -rf --one-file-system "$root"' EXIT
	chmod 755 "$root"
	INITRD=No mmdebstrap --quiet --variant=apt --architectures=amd64 --include="$packages" trixie "$root"
	configure "$root"
	cp "$root"/boot/vmlinuz-* "$dir/vmlinuz"
	make_initrd "$root"
	mv "$root/initrd" "$dir/"
	mke2fs -q -F -t ext4 -L root -d "$root" "$dir/debian.raw" 8G
	imitate_flatcar "$root"
	mke2fs -q -F -t ext4 -L root -d "$root" "$dir/disk.new" 8G
	mv "$dir/disk.new" "$dir/ignition.raw"
}

case ${1:-} in
install) "$@" ;;
*) echo "usage: $0 install DIR" >&2 && exit 2 ;;
esac
