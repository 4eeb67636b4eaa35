//go:build linux

package localnode

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/hangar-project/hangar/internal/lib/problem"
)

// systemPath has the directories in which a node, which sees no other of the machine's, finds programs.
const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func findProgram(name string) (string, error) {
	for _, dir := range filepath.SplitList(systemPath) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed", name)
}

// findPlugins returns the directory of the CNI plugins.
func findPlugins() (string, error) {
	for _, dir := range []string{"/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"} {
		lacking := slices.ContainsFunc([]string{"loopback", "ptp", "host-local", "portmap"}, func(plugin string) bool {
			return unix.Access(filepath.Join(dir, plugin), unix.X_OK) != nil
		})
		if !lacking {
			return dir, nil
		}
	}
	return "", errors.New("the CNI plugins are not installed")
}

// Doctor checks that this user can run nodes on this machine. It changes nothing.
func Doctor(ctx context.Context) Findings {
	return Findings{
		checkKernel(),
		checkUserNamespaces(ctx),
		checkIDs(),
		checkPackages(),
		{Check: "cgroups", OK: true, Result: limitsNote(whyNoCgroup(ctx))},
	}
}

func checkKernel() Finding {
	var name unix.Utsname
	_ = unix.Uname(&name) // it cannot fail
	release := unix.ByteSliceToString(name.Release[:])
	found := Finding{Check: "kernel", OK: true, Result: "Linux " + release}
	// kube-proxy's nftables mode is the latest of what a node needs.
	if have, err := version.ParseGeneric(release); err == nil && have.LessThan(version.MajorMinor(5, 13)) {
		found.OK, found.Fix = false, "upgrade to Linux 5.13 or newer"
	}
	return found
}

func checkUserNamespaces(ctx context.Context) Finding {
	// Go makes the mounts of a new mount namespace private, which takes the capability that AppArmor withholds.
	probe := exec.CommandContext(ctx, "/bin/sh", "-c", ":")
	probe.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS}
	err := probe.Run()
	if err == nil {
		return Finding{Check: "user namespaces", OK: true, Result: "allowed"}
	}
	return explainUserNamespaces(err, func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/")) // not every kernel has each
		return strings.TrimSpace(string(value))
	})
}

const appArmorFix = `printf 'abi <abi/4.0>,\nprofile hangar /**/hangar flags=(unconfined) {\n  userns,\n}\n' | ` +
	`sudo tee /etc/apparmor.d/hangar && sudo apparmor_parser -r /etc/apparmor.d/hangar && hangar down`

func explainUserNamespaces(cause error, sysctl func(name string) string) Finding {
	found := Finding{Check: "user namespaces"}
	set := func(setting string) string {
		return fmt.Sprintf("echo %s | sudo tee /etc/sysctl.d/90-hangar.conf && sudo sysctl --system", setting)
	}
	switch {
	case sysctl("user.max_user_namespaces") == "0":
		found.Result, found.Fix = "they are switched off", set("user.max_user_namespaces=15000")
	case sysctl("kernel.unprivileged_userns_clone") == "0":
		found.Result, found.Fix = "only root may make them", set("kernel.unprivileged_userns_clone=1")
	case sysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		found.Result, found.Fix = "AppArmor restricts them", appArmorFix
	default:
		found.Result = "none can be made: " + cause.Error()
		found.Fix = "if this is a container, run it with --privileged"
	}
	return found
}

func checkIDs() Finding {
	found := Finding{Check: "subordinate IDs"}
	uids, _, err := findIDs()
	if err == nil {
		found.OK, found.Result = true, fmt.Sprintf("pods' users are from %d", uids.others)
		return found
	}
	users, _ := os.ReadFile("/etc/subuid")
	groups, _ := os.ReadFile("/etc/subgid")
	first := firstFreeID(parseSubordinate(string(users) + "\n" + string(groups)))
	found.Result = problem.OneLine(err)
	found.Fix = fmt.Sprintf("echo %d:%d:%d | sudo tee -a /etc/subuid /etc/subgid", os.Geteuid(), first, idCount)
	return found
}

// firstFreeID is above all ranges, and no lower than useradd would choose.
func firstFreeID(taken []subordinateRange) int {
	first := 100000
	for _, r := range taken {
		first = max(first, r.first+r.count)
	}
	return first
}

func checkPackages() Finding {
	type need struct{ program, debian, fedora string }
	needs := []need{
		{"containerd", "containerd", "containerd"},
		{"runc", "runc", "runc"},
		{"iptables", "iptables", "iptables-nft"},
		{"nft", "nftables", "nftables"},
	}
	if os.Geteuid() != 0 {
		needs = append(needs, need{"newuidmap", "uidmap", "shadow-utils"})
	}
	missing := slices.DeleteFunc(needs, func(n need) bool {
		_, err := findProgram(n.program)
		return err == nil
	})
	if _, err := findPlugins(); err != nil {
		missing = append(missing, need{"the CNI plugins", "containernetworking-plugins", "containernetworking-plugins"})
	}
	if len(missing) == 0 {
		return Finding{Check: "packages", OK: true, Result: "containerd, runc, the CNI plugins, iptables and nft are installed"}
	}
	var programs, debian, fedora []string
	for _, n := range missing {
		programs, debian, fedora = append(programs, n.program), append(debian, n.debian), append(fedora, n.fedora)
	}
	found := Finding{Check: "packages", Result: "not installed: " + strings.Join(programs, ", ")}
	found.Fix = "sudo apt-get install --no-install-recommends " + strings.Join(debian, " ")
	if _, err := findProgram("dnf"); err == nil {
		found.Fix = "sudo dnf install " + strings.Join(fedora, " ")
	}
	return found
}
