package nodes

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

// app is a web server on each node, which is not root, with one volume for both.
const app = `
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {type: LoadBalancer, selector: {app: app}, ports: [{port: 80, targetPort: 8080}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: 2
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsUser: 1000}
      containers:
      - name: app
        image: ` + appImage + `
        imagePullPolicy: Never
        command: [sh, -c, "echo serving; exec httpd -f -p 8080 -h /www"]
        ports: [{containerPort: 8080, hostPort: 8080}]
        volumeMounts: [{name: data, mountPath: /data}, {name: node, mountPath: /node}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, {name: node, hostPath: {path: /}}]
`

// A story is the world of TestAsAnOrdinaryUser.
type story struct {
	*world
	// The machine serves these. Only the first two are open to pods.
	outside, allowed, private string
	balancer                  string
	before                    string
}

func serve(t *testing.T, host, word string) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, word) }))
	Check(t, server.Listener.Close())
	server.Listener = Must(new(net.ListenConfig).Listen(t.Context(), "tcp", host+":0"))(t)
	server.Start()
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func portOf(address string) string { return address[strings.LastIndex(address, ":")+1:] }

// TestAsAnOrdinaryUser is one story, since each part needs the nodes of the one before.
func TestAsAnOrdinaryUser(t *testing.T) {
	s := &story{world: newWorld(t, &syscall.Credential{Uid: nobody, Gid: nobody})}
	s.outside = serve(t, lab.Host, "outside")
	s.allowed = serve(t, "127.0.0.1", "allowed")
	s.private = serve(t, "127.0.0.1", "private")
	for _, part := range []struct {
		name string
		test func(*testing.T)
	}{
		{"a machine that is not fit is told how to become so", s.unfit},
		{"one command gives two nodes", s.up},
		{"a loaded image serves the machine from both", s.deploy},
		{"logs, exec, port-forward, DNS and Services work", s.kubernetesWorks},
		{"pods get of the machine only what was asked for", s.confined},
		{"an image can be loaded again, or pushed", s.images},
		{"a NetworkPolicy cuts it off", s.policies},
		{"250 Services work", s.manyServices},
		{"kubectl top works", s.top},
		{"each process comes back after it is killed", s.killed},
		{"nodes and their data outlast down and sleep", s.stopped},
		{"a node and a volume go with their files", s.shrink},
		{"prune takes only what is unused", s.prune},
		{"destroy leaves nothing", s.destroy},
	} {
		if !t.Run(part.name, part.test) {
			break
		}
	}
}

func (s *story) unfit(t *testing.T) {
	grantIDs(t, "somebody:100000:100000\n")
	fix := fmt.Sprintf("%d:%d:65536", nobody, firstSubordinate)
	doctor := s.Run(t, "doctor")
	doctor.Fails(t, "cannot run local nodes")
	Contains(t, doctor.Stdout, "echo "+fix+" | sudo tee -a /etc/subuid /etc/subgid")
	s.Run(t, "up", "--cluster=demo", "--nodes=1").Fails(t, "nothing was changed", fix)
	if _, err := os.Stat(string(s.Home)); err == nil {
		t.Error("up made a home")
	}
	grantIDs(t, fix+"\n")
	s.OK(t, "doctor")
	s.before = machineState(t)
}

func (s *story) up(t *testing.T) {
	shared := filepath.Join(s.dir, "shared files")
	Check(t, os.Mkdir(shared, 0o755))
	Check(t, os.WriteFile(filepath.Join(shared, "note"), []byte("shared"), 0o644))
	s.OK(t, "up", "--cluster=demo", "--nodes=2", "--mount", shared+":/mnt/shared:ro", "--allow-host-port", portOf(s.allowed))
	Contains(t, s.guest.OK(t, "config", "current-context"), "hangar-demo")
	if ready := strings.Count(s.guest.OK(t, "get", "nodes"), " Ready "); ready != 2 {
		t.Errorf("%d nodes are Ready", ready)
	}
	Contains(t, s.Management().OK(t, "get", "nodepool/demo", "-n=clusters", "-o=yaml"), "resource limits are")
	if all := s.guest.OK(t, "get", "namespaces,crds", "-o=name"); strings.Contains(all, "openshift") {
		t.Errorf("a plain cluster has\n%s", all)
	}
}

func (s *story) deploy(t *testing.T) {
	s.load(t, "first")
	s.guest.Apply(t, app)
	s.guest.OK(t, "rollout", "status", "deployment/app", "--timeout=3m")
	s.guest.OK(t, "wait", "service/app", "--for=jsonpath={.status.loadBalancer.ingress}", "--timeout=3m")
	s.balancer = s.guest.OK(t, "get", "service/app", "-o=jsonpath={.status.loadBalancer.ingress[0].ip}:{.status.loadBalancer.ingress[0].ports[0].port}")
	fetch(t, s.balancer, "first")
	fetch(t, "127.0.0.1:8080", "first")
}

func inApp(script string) []string {
	return []string{"exec", "deployment/app", "--", "sh", "-c", script}
}

func (s *story) kubernetesWorks(t *testing.T) {
	s.eventually(t, "serving", "logs", "deployment/app")
	s.eventually(t, "first", inApp("wget -qO- app.default.svc.cluster.local")...)
	// The host port keeps the two pods on different nodes.
	for address := range strings.FieldsSeq(s.guest.OK(t, "get", "pods", "-o=jsonpath={.items[*].status.podIP}")) {
		s.eventually(t, "first", inApp("wget -qO- "+address+":8080")...)
	}
	fetch(t, s.guest.Forward(t, "deployment/app", ":8080"), "first")
	s.eventually(t, "1000", inApp("id -u; mkdir -p /data/own; echo kept >/data/own/file; chmod 700 /data/own")...)
}

func (s *story) confined(t *testing.T) {
	s.eventually(t, "outside", inApp("wget -qO- "+s.outside)...)
	s.eventually(t, "allowed", inApp("wget -qO- 192.0.2.2:"+portOf(s.allowed))...)
	s.eventually(t, "shared", inApp("cat /node/mnt/shared/note")...)
	for host, refusal := range map[string]string{"192.0.2.1": "refused", "192.0.2.2": "wget: "} {
		s.guest.Run(t, "", inApp("wget -qO- "+host+":"+portOf(s.private))...).Fails(t, refusal)
	}
	s.guest.Run(t, "", inApp("ls /node"+s.dir)...).Fails(t, "No such file")
}

func (s *story) images(t *testing.T) {
	s.load(t, "second")
	hosting := s.guest.OK(t, "get", "configmap/local-registry-hosting", "-n=kube-public", `-o=jsonpath={.data.localRegistryHosting\.v1}`)
	var registry string
	Must(fmt.Sscanf(hosting, "host: %q", &registry))(t)
	pushed := Push(t, registry+"/team/app:1", busybox(t, "pushed"))
	for name, image := range map[string]string{"second": appImage, "pushed": pushed} {
		s.guest.OK(t, "run", name, "--image", image, "--restart=Never", "--", "cat", "/www/index.html")
	}
	for _, name := range []string{"second", "pushed"} {
		s.eventually(t, name, "logs", name)
	}
	for uid, welcome := range map[uint32]bool{nobody: true, nobody - 1: false} {
		visit := Command(t, Program(t, "busybox"), "wget", "-qO-", strings.Replace(registry, "localhost", "127.0.0.1", 1)+"/v2/")
		visit.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid}}
		if result := Run(t, visit); (result.Code == 0) != welcome {
			t.Errorf("the registry answers the user %d so: %+v", uid, result)
		}
	}
	Contains(t, s.OK(t, "image", "list"), "docker.io/library/"+appImage, registry+"/team/app:1")
}

// refused waits until a pod gets no answer from an address.
func (s *story) refused(t *testing.T, pod, address string) {
	t.Helper()
	s.eventually(t, "refused", "exec", pod, "--", "sh", "-c", "busybox timeout 1 wget -qO- "+address+" || echo refused")
}

func (s *story) policies(t *testing.T) {
	service := s.guest.OK(t, "get", "service/app", "-o=jsonpath={.spec.clusterIP}")
	s.guest.Apply(t, `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: app},
  spec: {podSelector: {matchLabels: {app: app}}, ingress: [{from: [{podSelector: {matchLabels: {friend: "yes"}}}]}]}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: visitor},
  spec: {podSelector: {matchLabels: {run: visitor}}, policyTypes: [Egress], egress: [{to: [{podSelector: {}}]}]}}`)
	s.guest.OK(t, "run", "visitor", "--image", appImage, "--overrides", `{"spec": {"terminationGracePeriodSeconds": 0}}`, "--",
		"sh", "-c", "busybox timeout 1 wget -qO- "+s.outside+" || echo closed from the start; sleep 1000")
	s.eventually(t, "closed from the start", "logs", "visitor")
	pods := strings.Fields(s.guest.OK(t, "get", "pods", "-l=app=app", "-o=jsonpath={range .items[*]}{.status.podIP}:8080 {end}"))
	for _, address := range append(pods, service) {
		s.refused(t, "visitor", address)
	}
	s.guest.OK(t, "label", "pod/visitor", "friend=yes")
	for _, address := range append(pods, service) {
		s.eventually(t, "first", "exec", "visitor", "--", "busybox", "timeout", "1", "wget", "-qO-", address)
	}
	s.refused(t, "visitor", s.outside)
	s.guest.OK(t, "delete", "networkpolicies", "--all")
	s.eventually(t, "outside", "exec", "visitor", "--", "wget", "-qO-", s.outside)
	s.guest.OK(t, "delete", "pod/visitor")
}

func (s *story) top(t *testing.T) {
	s.eventually(t, "Mi", "top", "nodes")
	// The web server takes far less than the machine, whose figures a node with no cgroups might pass off as its pods'.
	Eventually(t, func() error {
		var name string
		var millicores, mebibytes int
		result := s.guest.Run(t, "", "top", "pods", "-l=app=app", "--no-headers")
		if _, err := fmt.Sscanf(result.Stdout, "%s %dm %dMi", &name, &millicores, &mebibytes); err != nil || mebibytes > 20 {
			return fmt.Errorf("%+v", result)
		}
		return nil
	})
	Contains(t, s.guest.OK(t, "top", "pods", "-n=kube-system"), "coredns", "metrics-server")
}

func (s *story) prune(t *testing.T) {
	stray := filepath.Join(s.Home.Store(), "sha256", strings.Repeat("0", 64), "kubelet")
	Check(t, os.Mkdir(filepath.Dir(stray), 0o700))
	Check(t, errors.Join(os.WriteFile(stray, nil, 0o600), os.Chown(filepath.Dir(stray), nobody, nobody)))
	Contains(t, s.OK(t, "prune", "--dry-run"), "would delete the binary kubelet 0000")
	// The first image was replaced.
	said := s.OK(t, "prune")
	Contains(t, said, "deleted the binary kubelet 0000", "deleted the untagged images")
	if strings.Count(said, "the binary") != 1 {
		t.Errorf("it took what is in use:\n%s", said)
	}
	Contains(t, s.OK(t, "prune"), "nothing is unused")
	s.guest.OK(t, "run", "after", "--image", appImage, "--image-pull-policy=Always", "--restart=Never", "--", "cat", "/www/index.html")
	s.eventually(t, "second", "logs", "after")
}

func (s *story) manyServices(t *testing.T) {
	api := s.guest.Clientset(t).CoreV1().Services(metav1.NamespaceDefault)
	create := func(name string) (address string) {
		service := Must(api.Create(t.Context(), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: corev1.ServiceSpec{
				Selector: map[string]string{"app": "app"},
				Ports:    []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080)}},
			},
		}, metav1.CreateOptions{}))(t)
		return service.Spec.ClusterIP
	}
	var address string
	for i := range 250 {
		address = create(fmt.Sprint("many-", i))
	}
	s.eventually(t, "first", inApp("wget -qO- "+address)...)
	// A new kube-proxy writes all the rules at once, and serves no new Service until it has.
	s.guest.OK(t, "delete", "pods", "-n=kube-system", "-l=k8s-app=kube-proxy")
	address = create("last")
	s.eventually(t, "first", inApp("wget -qO- "+address)...)
}

func (s *story) killed(t *testing.T) {
	// From the inside out: the first three have a parent that starts them again, and the rest take their node along.
	commands := []string{"/opt/hangar/bin/kubelet ", "containerd --config", "kube-proxy ", "/opt/hangar/system/hangar internal local node"}
	if Soaking() {
		commands = append(commands, "/usr/bin/containerd-shim", "sh -c \"$@\"", "hangar internal local router")
	}
	for _, command := range append(commands, string(s.Home)) {
		matching := func() []process {
			return slices.DeleteFunc(nodeProcesses(t), func(p process) bool { return !strings.HasPrefix(p.command, command) })
		}
		var before []process
		Eventually(t, func() error {
			if before = matching(); len(before) == 0 {
				return errors.New("nothing runs as " + command)
			}
			return nil
		})
		Check(t, syscall.Kill(before[0].pid, syscall.SIGKILL))
		Eventually(t, func() error {
			if now := matching(); len(now) < len(before) || slices.Contains(now, before[0]) {
				return fmt.Errorf("%s has not come back: %v", command, now)
			}
			return nil
		})
	}
	s.serves(t)
}

// serves requires the load balancer, the tunnel and the volume to work.
func (s *story) serves(t *testing.T) {
	t.Helper()
	fetch(t, s.balancer, "second")
	s.eventually(t, "kept", inApp("cat /data/own/file")...)
}

func requireNoNodeRuns(t *testing.T, but ...string) {
	t.Helper()
	Eventually(t, func() error {
		for _, p := range nodeProcesses(t) {
			if !slices.ContainsFunc(but, func(command string) bool { return strings.Contains(p.command, command) }) {
				return fmt.Errorf("this still runs: %+v", p)
			}
		}
		return nil
	})
}

func (s *story) stopped(t *testing.T) {
	nodes := s.guest.OK(t, "get", "nodes", "-o=jsonpath={.items[*].metadata.uid}")
	s.OK(t, "sleep", "demo")
	requireNoNodeRuns(t, "local host", "local router")
	Contains(t, s.OK(t, "get", "clusters"), "Asleep")
	s.OK(t, "wake", "demo")
	s.OK(t, "down")
	requireNoNodeRuns(t)
	s.OK(t, "up")
	s.serves(t)
	Contains(t, s.guest.OK(t, "get", "nodes", "-o=jsonpath={.items[*].metadata.uid}"), nodes)
}

func (s *story) shrink(t *testing.T) {
	s.guest.Apply(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: other},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
	s.eventually(t, "Bound", "get", "pvc/other")
	s.guest.OK(t, "delete", "pvc/other")
	s.OK(t, "up", "--cluster=demo", "--nodes=1")
	Eventually(t, func() error {
		for _, kind := range []string{"disks", "volumes"} {
			if left, _ := filepath.Glob(s.Home.Plane("nodes-*/" + kind + "/*")); len(left) != 1 {
				return fmt.Errorf("want one of the %s, have %q", kind, left)
			}
		}
		return nil
	})
}

func (s *story) destroy(t *testing.T) {
	s.OK(t, "destroy", "cluster", "--all")
	if left := nodeProcesses(t); len(left) > 0 {
		t.Errorf("these still run: %+v", left)
	}
	Check(t, filepath.Walk(string(s.Home), func(path string, info fs.FileInfo, err error) error {
		if err == nil && (strings.Contains(path, "/nodes-") || info.Sys().(*syscall.Stat_t).Uid != nobody) {
			t.Errorf("%s is left", path)
		}
		return nil
	}))
	if after := machineState(t); after != s.before {
		t.Errorf("the machine was\n%s\nand is\n%s", s.before, after)
	}
	if contexts := s.guest.OK(t, "config", "get-contexts", "-o=name"); contexts != "" {
		t.Errorf("the kubeconfig still has %s", contexts)
	}
}

func TestAsRoot(t *testing.T) {
	Long(t)
	w := newWorld(t, nil)
	before := machineState(t)
	w.OK(t, "up", "--cluster=demo")
	w.OK(t, "create", "nodepool", "local", "workers", "--cluster-name=demo", "--replicas=1")
	w.OK(t, "up", "--cluster=demo", "--nodes=1")
	w.load(t, "first")
	w.guest.Apply(t, app)
	w.eventually(t, "kept", inApp("echo kept >/data/file; cat /data/file")...)

	// The node has to run in order to take up the new CAs.
	w.OK(t, "sleep", "demo")
	w.OK(t, "rotate", "ca", "demo")
	// A node of another template takes the place of the first, and has its image and its volume.
	w.OK(t, "up", "--cluster=demo", "--nodes=1", "--allow-host-port=80")
	w.eventually(t, "kept", inApp("cat /data/file")...)
	for _, p := range nodeProcesses(t) {
		if p.uid == 0 && !strings.Contains(p.command, "local host") && !strings.Contains(p.command, "local router") {
			t.Errorf("this runs as the machine's root: %+v", p)
		}
	}
	w.OK(t, "down", "--purge")
	requireNoNodeRuns(t)
	if _, err := os.Stat(string(w.Home)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the home is left (%v)", err)
	}
	if after := machineState(t); after != before {
		t.Errorf("the machine was\n%s\nand is\n%s", before, after)
	}
}

func TestMetricsServerIsBuiltWhereItCannotBePulled(t *testing.T) {
	Long(t)
	w := newWorld(t, nil)
	bin := filepath.Join(w.dir, "bin")
	Check(t, errors.Join(os.Remove(filepath.Join(bin, "metrics-server")), os.Symlink(Must(exec.LookPath("go"))(t), filepath.Join(bin, "go"))))
	// The lab has no network, so Go takes the modules and the compiled packages that `make lab-programs` has left.
	caches := strings.Fields(Run(t, exec.CommandContext(t.Context(), "go", "env", "GOMODCACHE", "GOCACHE")).OK(t))
	w.Env = append(w.Env, "GOMODCACHE="+caches[0], "GOCACHE="+caches[1], "GOPROXY=file://"+caches[0]+"/cache/download", "GOSUMDB=off",
		"GOFLAGS='-gcflags=all=-N -l -dwarf=false'")
	w.OK(t, "up", "--cluster=demo", "--nodes=1")
	w.eventually(t, "Mi", "top", "nodes")
	Contains(t, w.OK(t, "logs", "--system", "operator"), "building sigs.k8s.io/metrics-server")
}
