package bench

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/gateway"
	"github.com/hangar-project/hangar/internal/supervisor"
	. "github.com/hangar-project/hangar/internal/testenv"
	"github.com/hangar-project/hangar/internal/workload"
)

// BenchmarkCreate times `create cluster` until a new namespace has its default ServiceAccount. The
// baseline starts the same programs with that cluster's own flags and files, made beforehand, on an
// empty store.
func BenchmarkCreate(b *testing.B) {
	h := suite.New(b)
	h.OK(b, "up")
	var hangar, bare Timings
	for round := range 10 {
		name := fmt.Sprint("round-", round)
		var config *rest.Config
		hangar.Measure(func() {
			h.OK(b, "create", "cluster", name, "--wait")
			config = h.Guest(b, name).Config(b)
			awaitUsable(b, config)
		})
		id := h.Cluster(b, "clusters", name).Status.Hangar.ID
		record := Must(supervisor.Groups(h.Home).Get(id))(b)
		config.Host = "https://" + (*Must(gateway.Table(h.Home).Get(id))(b))["kube-apiserver/https"].Backend.String()
		h.OK(b, "destroy", "cluster", name)

		start, stop := prepareBare(b, string(h.Home), record.Units)
		bare.Measure(func() {
			start()
			awaitUsable(b, config)
		})
		stop()
	}
	// The first round fills the page cache.
	compare(b, "hangar create cluster, to usable", hangar[1:], "the same programs and flags, started bare", bare[1:], 1.5)
}

func awaitUsable(b *testing.B, config *rest.Config) {
	core := Must(kubernetes.NewForConfig(config))(b).CoreV1()
	Must(core.Namespaces().Create(b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "new"}}, metav1.CreateOptions{}))(b)
	accounts := Must(core.ServiceAccounts("new").Watch(b.Context(), metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: new(int64(120))}))(b)
	defer accounts.Stop()
	if event := <-accounts.ResultChan(); event.Type != watch.Added {
		b.Fatalf("no default ServiceAccount: %v", event)
	}
}

// prepareBare lays out the units' folders. Its start function starts each as soon as those that it waits for are ready.
func prepareBare(b *testing.B, home string, units []supervisor.Unit) (start, stop func()) {
	root := b.TempDir()
	var commands []*exec.Cmd
	for _, u := range units {
		for _, sub := range []string{workload.FilesDir, workload.DataDir, workload.LogDir, workload.SocketDir} {
			Check(b, os.MkdirAll(filepath.Join(root, u.Name, sub), 0o700))
		}
		for name, content := range u.Files {
			Check(b, os.WriteFile(filepath.Join(root, u.Name, workload.File(name)), content.Data, 0o600))
		}
		log := Must(os.Create(filepath.Join(root, u.Name, "log")))(b)
		b.Cleanup(func() { _ = log.Close() })
		cmd := Command(b, filepath.Join(home, u.Commands[0].Path), u.Commands[0].Args...)
		cmd.Dir, cmd.Env, cmd.Stderr = filepath.Join(root, u.Name), append([]string{}, u.Commands[0].Env...), log
		commands = append(commands, cmd)
	}
	start = func() {
		for i, u := range units {
			Check(b, commands[i].Start())
			if slices.ContainsFunc(units, func(later supervisor.Unit) bool { return slices.Contains(later.After, u.Name) }) {
				awaitReady(b, u.Commands[0].ReadyURL)
			}
		}
	}
	return start, func() {
		for _, cmd := range commands {
			_, _ = cmd.Process.Kill(), cmd.Wait()
		}
	}
}

func awaitReady(b *testing.B, url string) {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	defer client.CloseIdleConnections()
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(supervisor.DefaultPolicy().StartProbe) {
		if response, err := client.Do(Must(http.NewRequestWithContext(b.Context(), http.MethodGet, url, nil))(b)); err == nil {
			if _ = response.Body.Close(); response.StatusCode == http.StatusOK {
				return
			}
		}
	}
	b.Fatalf("%s never passed", url)
}
