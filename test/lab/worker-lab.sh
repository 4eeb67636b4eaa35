#!/usr/bin/env bash
# Throw-away Linux "machines" for real kubelets, with no VM and no container engine.
# A machine's root is an unprivileged user outside it, so its kubelet cannot touch this
# host's cgroups, kernel settings or firewall. The network has no route out. Run as root.
#
#   worker-lab.sh install           Debian's containerd, runc, CNI plugins and iptables
#   worker-lab.sh net CMD...        run CMD as 10.77.0.1 and fd77::1 on a new network; all ends with it
#   worker-lab.sh add DIR N TRAIT...  inside `net`: machine workerN at 10.77.0.(10+N) and fd77::(10+N), containerd running
#   worker-lab.sh on DIR CMD...     run CMD as root of that machine
#   worker-lab.sh remove DIR        pull its plug
#
# A machine that is "routed" has a subnet of its own, at 10.78.N.2 and fd78:N::2. One that is "bare" has no CNI plugins.
# If HANGAR_TEST_CONTAINERD names a directory, its containerd replaces Debian's inside `net`.
# Every user must be able to reach DIR and the programs that a machine runs.
set -euo pipefail

HOST=10.77.0.1
FIRST_UID=1000000

die() { echo "worker-lab: $*" >&2; exit 1; }

install() {
	command -v containerd iptables busybox ip runc nft newuidmap jq curl | wc -l | grep -qx 9 && [[ -x /usr/lib/cni/ptp ]] && return
	apt-get -qq update
	DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
		containerd runc containernetworking-plugins iproute2 iptables conntrack busybox-static nftables uidmap jq curl
}

net() {
	exec unshare --net --pid --fork --kill-child --mount-proc bash -ec '
		ip link set lo up
		ip link add lab0 address 02:00:0a:4d:00:01 type bridge
		ip addr add "$0/24" dev lab0
		ip addr add fd77::1/64 dev lab0 nodad
		ip link set lab0 up
		for binary in ${HANGAR_TEST_CONTAINERD:+containerd containerd-shim-runc-v2}; do
			mount --bind "$HANGAR_TEST_CONTAINERD/$binary" "/usr/bin/$binary"
		done
		"$@"; exit' $HOST "$@"
}

on() {
	local pid
	read -r pid <"$1/pid"
	nsenter --target "$pid" --user --net --mount --uts --ipc --pid -- \
		env -i HOME=/root PATH="${LAB_PATH:+$LAB_PATH:}/usr/sbin:/usr/bin:/sbin:/bin" "${@:2}"
}

configure_containerd() {
	cat >"$1/etc/containerd.toml" <<-END
		version = 2
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "registry.k8s.io/pause:lab"
		disable_cgroup = true
		disable_apparmor = true
		disable_hugetlb_controller = true
		restrict_oom_score_adj = true
		[plugins."io.containerd.grpc.v1.cri".cni]
		bin_dir = "$2"
		conf_dir = "/etc/cni/net.d"
		[plugins."io.containerd.grpc.v1.cri".registry]
		config_path = "/etc/containerd/certs.d"
	END
	[[ ${HANGAR_TEST_CONTAINERD:-} ]] || return 0
	# containerd 2 has no disable_cgroup.
	cat >>"$1/etc/containerd.toml" <<-END
		[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
		runtime_type = "io.containerd.runc.v2"
		options = {BinaryName = "/opt/runc"}
	END
	command install /dev/stdin "$1/opt/runc" <<-'END'
		#!/bin/bash
		if [[ $* =~ create\ --bundle\ ([^ ]+) ]]; then
			spec=$(jq -c 'del(.linux.cgroupsPath, .linux.resources)' "${BASH_REMATCH[1]}/config.json") || exit
			echo "$spec" >"${BASH_REMATCH[1]}/config.json"
		fi
		exec runc --rootless=true "$@"
	END
}

add() {
	ip link show lab0 >/dev/null 2>&1 || die "add runs only inside '$0 net'"
	mkdir -p "$1"
	local dir n=$2 traits=${*:3} plugins=/usr/lib/cni outer pid=
	local address=10.77.0.$((10 + n)) address6=fd77::$((10 + n)) gateway=$HOST gateway6=fd77::1
	dir=$(realpath "$1")
	mkdir "$dir"/{etc,lib,log,opt,root}
	cp -a /etc/{passwd,group,nsswitch.conf,os-release,alternatives,protocols} "$dir/etc"
	echo "nameserver $HOST" >"$dir/etc/resolv.conf"
	echo "127.0.0.1 localhost worker$n" >"$dir/etc/hosts"
	tr -d - </proc/sys/kernel/random/uuid >"$dir/etc/machine-id"
	[[ $traits != *bare* ]] || plugins=/opt/cni/bin
	configure_containerd "$dir" $plugins
	chown -hR $FIRST_UID:$FIRST_UID "$dir"

	# The machine's process 1 only reaps orphans.
	unshare --user --net --mount --uts --ipc --pid --fork --kill-child \
		bash -c 'while :; do sleep 1d & wait; done' </dev/null >/dev/null 2>&1 &
	outer=$!
	until [[ $pid ]]; do
		kill -0 $outer && sleep 0.02
		pid=$(pgrep -P $outer) || true
	done
	# OpenShift gives its namespaces user IDs from the second range.
	cat <<<"0 $FIRST_UID 65536"$'\n'"1000000000 1000000000 10000000" | tee "/proc/$pid/uid_map" >"/proc/$pid/gid_map"
	echo "$pid" >"$dir/pid"
	ip link add "worker$n" type veth peer name eth0 netns "$pid"
	if [[ $traits == *routed* ]]; then
		address=10.78.$n.2 address6=fd78:$n::2 gateway=10.78.$n.1 gateway6=fd78:$n::1
		ip addr add "$gateway/24" dev "worker$n"
		ip addr add "$gateway6/64" dev "worker$n" nodad
		echo 1 | tee /proc/sys/net/ipv4/ip_forward >/proc/sys/net/ipv6/conf/all/forwarding
	else
		ip link set "worker$n" master lab0
	fi
	ip link set "worker$n" up

	on "$dir" bash -ec '
		mount -t proc proc /proc
		mount -t tmpfs tmpfs /run
		for place in /etc /var/lib /var/log /opt /root; do mount --bind "$0/${place##*/}" $place; done
		mount --make-rshared /
		hostname "worker$1"
		ip link set lo up
		ip addr add "$2/24" dev eth0
		ip addr add "$4/64" dev eth0 nodad
		ip link set eth0 up
		ip route add default via "$3"
		ip route add default via "$5"
		echo 1 >/proc/sys/net/ipv4/ip_forward
		containerd --config /etc/containerd.toml </dev/null >/var/log/containerd.log 2>&1 &
		until [[ -S /run/containerd/containerd.sock ]]; do kill -0 $! && sleep 0.05 || exit; done
	' "$dir" "$n" "$address" "$gateway" "$address6" "$gateway6" || die "worker$n did not start; see $dir/log"
}

remove() {
	ip link show lab0 >/dev/null 2>&1 || die "remove runs only inside '$0 net'"
	kill -KILL "$(<"$1/pid")"
	rm "$1/pid"
}

case ${1:-} in
install | net | add | on | remove) "$@" ;;
*) die "usage: $0 install | net CMD... | add DIR N TRAIT... | on DIR CMD... | remove DIR" ;;
esac
