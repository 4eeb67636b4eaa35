#!/usr/bin/env bash
# Throw-away Linux "machines" for real kubelets, with no VM and no container engine.
# A machine's root is an unprivileged user outside it, so its kubelet cannot touch this
# host's cgroups, kernel settings or firewall. The network has no route out. Run as root.
#
#   worker-lab.sh install           Debian's containerd, runc, CNI plugins and iptables
#   worker-lab.sh net CMD...        run CMD as 10.77.0.1 on a new network; all ends with it
#   worker-lab.sh add DIR N         inside `net`: machine workerN at 10.77.0.(10+N), containerd running
#   worker-lab.sh on DIR CMD...     run CMD as root of that machine
#   worker-lab.sh remove DIR        pull its plug
#
# Every user must be able to reach DIR and the programs that a machine runs.
set -euo pipefail

HOST=10.77.0.1
FIRST_UID=1000000

die() { echo "worker-lab: $*" >&2; exit 1; }

install() {
	command -v containerd iptables busybox ip runc nft newuidmap | wc -l | grep -qx 7 && [[ -x /usr/lib/cni/ptp ]] && return
	apt-get -qq update
	DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
		containerd runc containernetworking-plugins iproute2 iptables conntrack busybox-static nftables uidmap
}

net() {
	exec unshare --net --pid --fork --kill-child --mount-proc bash -ec '
		ip link set lo up
		ip link add lab0 address 02:00:0a:4d:00:01 type bridge
		ip addr add "$0/24" dev lab0
		ip link set lab0 up
		"$@"; exit' $HOST "$@"
}

on() {
	local pid
	read -r pid <"$1/pid"
	nsenter --target "$pid" --user --net --mount --uts --ipc --pid -- \
		env -i HOME=/root PATH="${LAB_PATH:+$LAB_PATH:}/usr/sbin:/usr/bin:/sbin:/bin" "${@:2}"
}

add() {
	ip link show lab0 >/dev/null 2>&1 || die "add runs only inside '$0 net'"
	mkdir -p "$1"
	local dir n=$2 outer pid=
	dir=$(realpath "$1")
	mkdir "$dir"/{etc,lib,log,opt,root}
	cp -a /etc/{passwd,group,nsswitch.conf,os-release,alternatives,protocols} "$dir/etc"
	echo "nameserver $HOST" >"$dir/etc/resolv.conf"
	echo "127.0.0.1 localhost worker$n" >"$dir/etc/hosts"
	tr -d - </proc/sys/kernel/random/uuid >"$dir/etc/machine-id"
	cat >"$dir/etc/containerd.toml" <<-END
		version = 2
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "registry.k8s.io/pause:lab"
		disable_cgroup = true
		disable_apparmor = true
		disable_hugetlb_controller = true
		restrict_oom_score_adj = true
		[plugins."io.containerd.grpc.v1.cri".cni]
		bin_dir = "/usr/lib/cni"
		conf_dir = "/etc/cni/net.d"
		[plugins."io.containerd.grpc.v1.cri".registry]
		config_path = "/etc/containerd/certs.d"
	END
	chown -hR $FIRST_UID:$FIRST_UID "$dir"

	# The machine's process 1 only reaps orphans.
	unshare --user --net --mount --uts --ipc --pid --fork --kill-child \
		bash -c 'while :; do sleep 1d & wait; done' </dev/null >/dev/null 2>&1 &
	outer=$!
	until [[ $pid ]]; do
		kill -0 $outer && sleep 0.02
		pid=$(pgrep -P $outer) || true
	done
	echo "0 $FIRST_UID 65536" | tee "/proc/$pid/uid_map" >"/proc/$pid/gid_map"
	echo "$pid" >"$dir/pid"
	ip link add "worker$n" type veth peer name eth0 netns "$pid"
	ip link set "worker$n" master lab0 up

	on "$dir" bash -ec '
		mount -t proc proc /proc
		mount -t tmpfs tmpfs /run
		for place in /etc /var/lib /var/log /opt /root; do mount --bind "$0/${place##*/}" $place; done
		mount --make-rshared /
		hostname "worker$1"
		ip link set lo up
		ip addr add "10.77.0.$((10 + $1))/24" dev eth0
		ip link set eth0 up
		ip route add default via "$2"
		echo 1 >/proc/sys/net/ipv4/ip_forward
		containerd --config /etc/containerd.toml </dev/null >/var/log/containerd.log 2>&1 &
		until [[ -S /run/containerd/containerd.sock ]]; do kill -0 $! && sleep 0.05 || exit; done
	' "$dir" "$n" $HOST || die "worker$n did not start; see $dir/log"
}

remove() {
	ip link show lab0 >/dev/null 2>&1 || die "remove runs only inside '$0 net'"
	kill -KILL "$(<"$1/pid")"
	rm "$1/pid"
}

case ${1:-} in
install | net | add | on | remove) "$@" ;;
*) die "usage: $0 install | net CMD... | add DIR N | on DIR CMD... | remove DIR" ;;
esac
