package workers

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

func (w *world) unfitMachine(t *testing.T) {
	w.await(t, v1beta1.Ready, metav1.ConditionFalse, "none of 2 machines has fetched", "hangar create ignition --nodepool demo")
	m, userData := w.machines[0], w.OK(t, "create", "ignition", "--nodepool", "demo")
	join := []string{w.Binary, "join", "--ignition=-"}
	// The pool does not have the lab's KubeletConfig yet.
	m.Run(t, userData, join...).Fails(t, "nothing was changed", "cgroups")
	m.Run(t, userData, append([]string{"unshare", "--mount", "--net", "sh", "-c", `mount -t tmpfs none /run/containerd && exec "$@"`, "-"}, join...)...).
		Fails(t, "apt install containerd", "cannot reach the ignition server at "+lab.Host)
	m.Run(t, userData, append(join, "--node-name=kubernetes.default")...).Fails(t, "a name of the API server")
	m.Run(t, "{}", join...).Fails(t, "not an Ignition config", "hangar create ignition")
	m.Run(t, w.OK(t, "create", "ignition", "--nodepool=demo", "--ttl=1ms"), join...).Fails(t, "expired", "hangar create ignition -n clusters --nodepool demo")
	if left := m.Run(t, "", "find", "/etc", "/opt", "/var/lib", "-iname", "*hangar*", "-o", "-iname", "*kube*").OK(t); left != "" {
		t.Errorf("refused joins left:\n%s", left)
	}
}

func (w *world) join(t *testing.T) {
	w.configure(t, machineConfig("first", "/etc/protocols", "replaced"))
	w.userData = w.OK(t, "create", "ignition", "--nodepool", "demo")
	first, second := w.machines[0].Join(t, w.Binary, w.userData, "--ssh-user=root"), w.machines[1].Join(t, w.Binary, w.userData)
	first()
	second()
	w.await(t, v1beta1.Ready, metav1.ConditionTrue, "Ready nodes: 2")
	w.await(t, v1beta1.AllMachinesReady, metav1.ConditionTrue)
	Contains(t, w.OK(t, "get", "nodepools"), OlderKubernetes)
	Contains(t, w.guest.OK(t, "get", "nodes", "-l", v1beta1.NodePoolLabel+"=demo"), "worker1", "worker2", "v"+OlderKubernetes)
	Contains(t, w.machines[0].Read("root/.ssh/authorized_keys"), "\n"+awkwardKey+"\n")
	Contains(t, w.machines[1].Read("log/join.log"), "SSH keys are not installed", "fetching kubelet from the management side")
	if tokens := w.guest.OK(t, "get", "secrets", "-n=kube-system", "-o=name"); tokens != "" {
		t.Errorf("bootstrap credentials outlast their use: %s", tokens)
	}
}

func machineConfig(name, path, text string) string {
	return fmt.Sprintf(`apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata: {name: %s}
spec:
  config:
    ignition: {version: 3.4.0}
    storage: {files: [{path: %s, mode: 0640, contents: {source: "data:,%s"}}]}
    systemd: {units: [{name: own.service, enabled: true, contents: "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n"}]}
`, name, path, text)
}

// realIgnition has a third machine boot as an Ignition-based system would, short of starting its units.
func (w *world) realIgnition(t *testing.T) {
	m, program := lab.Add(t, suite, 3, lab.Bare), filepath.Join(suite.Dir, "ignition")
	Run(t, Command(t, "install", Program(t, "ignition"), program)).OK(t)
	for _, config := range []string{w.userData, w.OK(t, "create", "ignition", "--nodepool=demo", "--payload")} {
		Run(t, Command(t, Program(t, "ignition-validate"), WriteFile(t, "config.ign", config))).OK(t)
	}
	m.Run(t, w.userData, "sh", "-c", `cat >/run/user.ign && mkdir -p /opt/sysroot/etc /opt/sysroot/home/core && cd /opt/sysroot/etc &&
		echo core:x:1000:1000::/home/core:/bin/sh >passwd && echo core:x:1000: >group && chown 1000 ../home/core`).OK(t)
	stage := func(name string) Result {
		return m.Run(t, "", "env", "IGNITION_CONFIG_FILE=/run/user.ign", program, "-platform=file", "-root=/opt/sysroot", "-log-to-stdout", "-stage="+name)
	}
	stage("fetch").OK(t)
	// It ends with SELinux's labels, which this machine has none of.
	files := stage("files")
	Contains(t, files.Stdout, "selinux")

	list := func(m *lab.Machine, root string) (found []string) {
		for line := range strings.Lines(m.Run(t, "", "sh", "-c", `cd "$0" && find etc opt/hangar var/lib/kubelet/config.json -type f -printf '%m ' -exec sha256sum {} \; || true`, root).OK(t)) {
			found = append(found, strings.TrimSpace(line))
		}
		return found
	}
	// What only one of them writes is a machine's own: its credential, what its agent found, what it replaced, and how units are enabled.
	ownToOne := regexp.MustCompile(`bootstrap|10-machine|conflist|before-hangar|preset|ignition-result|etc/\.?(passwd|group|hosts|machine-id|pwd.lock)`)
	byIgnition := slices.DeleteFunc(list(m, "/opt/sysroot"), ownToOne.MatchString)
	before := list(m, "/")
	byJoin := slices.DeleteFunc(list(w.machines[1], "/"), func(file string) bool { return ownToOne.MatchString(file) || slices.Contains(before, file) })
	slices.Sort(byIgnition)
	slices.Sort(byJoin)
	if diff := gocmp.Diff(byIgnition, byJoin); diff != "" || len(byJoin) < 15 {
		t.Errorf("of %d files, Ignition (-) and join (+) differ:\n%s\n%s", len(byJoin), diff, files.Stdout)
	}
	Contains(t, m.Read("opt/sysroot"+ignition.BootstrapFile), "token: ")
	Contains(t, m.Read("opt/sysroot/home/core/.ssh/authorized_keys.d/ignition"), awkwardKey)
	w.await(t, v1beta1.AllMachinesReady, metav1.ConditionFalse, "a machine fetched the configuration", "has not joined")
}

func (w *world) leave(t *testing.T) {
	m := w.machines[0]
	m.Run(t, "", w.Binary, "leave").OK(t)
	if nodes := w.guest.OK(t, "get", "nodes", "-o=name"); nodes != "node/worker2\n" {
		t.Errorf("the nodes are %q", nodes)
	}
	left := m.Run(t, "", "sh", "-c", `find /etc /opt /var/lib /root -type f \( -ipath '*hangar*' -o -path '*/kubelet/*' -o -name '*.service' \) -not -path '/var/lib/containerd/*'
		pgrep -a 'kubelet|hangar|probe|coredns|kube-proxy'; ip route show proto 104; ip address | grep 172.20.0.1; iptables-save | grep -w hangar; cat /root/.ssh/authorized_keys`).OK(t)
	if left != "" || m.Read("etc/protocols") != string(Must(os.ReadFile("/etc/protocols"))(t)) {
		t.Errorf("leave did not put /etc/protocols back, or left:\n%s", left)
	}
	Contains(t, m.Run(t, "", w.Binary, "leave").Stderr, "no cluster")

	// The name is free again, and a token for PXE outlives the configuration that it was made under.
	lasting := w.OK(t, "create", "ignition", "--nodepool=demo", "--ttl=720h")
	m.Join(t, w.Binary, lasting)()
	w.OK(t, "destroy", "nodepool", "demo")
	if nodes := w.guest.OK(t, "get", "nodes", "-o=name") + w.guest.OK(t, "get", "secrets", "-n=kube-system", "-o=name"); nodes != "" {
		t.Errorf("destroy left %s", nodes)
	}
	if secrets := w.Management().OK(t, "get", "secrets", "-A", "-o=name"); strings.Contains(secrets, "token") || strings.Contains(secrets, "user-data") {
		t.Errorf("destroy left some of:\n%s", secrets)
	}
	w.machines[1].Run(t, "", w.Binary, "leave").OK(t)
	if left := w.machines[1].Run(t, "", "ls", "/opt/cni/bin").OK(t); left != "" {
		t.Errorf("leave left the CNI plugins %s", left)
	}
}
