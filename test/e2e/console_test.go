package e2e

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

func TestTheConsole(t *testing.T) {
	t.Parallel()
	b, h := StartBrowser(t), suite.New(t)
	h.OK(t, "up")
	address, stop := h.Console(t)
	b.Open(t, address)
	b.Await(t, "There are no clusters yet")
	b.Inspect(t, "empty")

	b.Press(t, "Create one")
	b.Fill(t, "name", "<b>Demo</b>")
	b.Press(t, "Review")
	b.Await(t, `"<b>Demo</b>" is not a DNS label`)
	b.Fill(t, "name", "demo")
	b.Fill(t, "release", OlderKubernetes)
	b.Fill(t, "labels", "env=dev, team=web")
	b.Press(t, "Review")
	b.Await(t, "kind: HostedCluster", "team: web", "!error")
	b.Inspect(t, "new")
	b.Press(t, "Create")
	b.Await(t, "demo Available", "kube-apiserver", "millicores", "Download kubeconfig")

	send := func(method, to string, edit func(*http.Request)) (int, string) {
		request := Must(http.NewRequestWithContext(t.Context(), method, to, nil))(t)
		request.Header.Set("Origin", "http://"+request.Host)
		edit(request)
		response := Must(http.DefaultClient.Do(request))(t) //nolint:bodyclose // on the next line
		defer response.Body.Close()
		Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
		return response.StatusCode, string(Must(io.ReadAll(response.Body))(t))
	}
	download := address + "clusters/clusters/demo/kubeconfig"
	_, kubeconfig := send(http.MethodPost, download, func(*http.Request) {})
	Kubectl{Kubeconfig: WriteFile(t, "kubeconfig", kubeconfig)}.OK(t, "get", "namespaces")
	for name, edit := range map[string]func(*http.Request){
		"no token":       func(r *http.Request) { r.URL.Path = "/clusters/clusters/demo/kubeconfig" },
		"another origin": func(r *http.Request) { r.Header.Set("Origin", "http://127.0.0.1:1") },
		"no origin":      func(r *http.Request) { r.Header.Del("Origin") },
		"another host":   func(r *http.Request) { r.Host = "example.test:80"; r.Header.Set("Origin", "http://"+r.Host) },
	} {
		if status, body := send(http.MethodPost, download, edit); status != http.StatusForbidden || strings.Contains(body, "client-key") {
			t.Errorf("with %s it answers %d", name, status)
		}
	}

	b.Press(t, "Back up")
	b.Fill(t, "to", t.TempDir())
	b.Press(t, "Back up now")
	b.Await(t, "backed up to", "!It has no backup")
	b.Press(t, "Upgrade")
	b.Fill(t, "release", Kubernetes)
	b.Press(t, "Upgrade now")
	b.Await(t, "cluster demo runs "+Kubernetes)
	h.Management().Apply(t, `{apiVersion: v1, kind: Event, metadata: {namespace: clusters, name: odd}, reason: Odd,
  involvedObject: {namespace: clusters, name: demo}, message: '<img src=x> stays text'}`)
	b.Await(t, "<img src=x> stays text")
	b.Inspect(t, "cluster")
	b.Press(t, "Logs")
	b.Await(t, "Serving securely")
	b.Inspect(t, "logs")

	b.Press(t, "Clusters")
	b.Await(t, "1 Available", "MiB")
	for name, labels := range map[string]string{"staging": "env=staging", "pr-1042": "env=ci"} {
		h.OK(t, "create", "cluster", name, "--asleep", "--labels="+labels)
	}
	cluster{h, "clusters", "payments"}.apply(t, "hangar: {cloneFrom: golden}")
	b.Await(t, "2 Asleep", "1 Failed")
	b.Inspect(t, "clusters")
	b.Fill(t, "l", "env in (dev, ci)")
	b.Fill(t, "q", "asleep")
	b.Press(t, "Filter")
	b.Await(t, "pr-1042", "!demo", "!staging")
	b.Open(t, address+"?l="+url.QueryEscape("env in ("))
	b.Await(t, "not a selector")

	h.Management().Apply(t, `{apiVersion: hangar.dev/v1alpha1, kind: Rollout, metadata: {name: patch},
  spec: {selector: {}, release: 'builtin:`+Kubernetes+`', waves: [{percent: 50}], soak: 1s, state: Paused}}`)
	b.Press(t, "Rollouts")
	b.Await(t, "4 pending")
	b.Inspect(t, "rollouts")
	b.Press(t, "patch")
	b.Await(t, "Wave 2", "patch Paused")
	b.Inspect(t, "rollout")
	b.Press(t, "Resume")
	b.Await(t, "patch Completed", "it has never run")

	b.Open(t, address+"clusters/clusters/demo")
	b.Press(t, "Sleep")
	b.Await(t, "demo Asleep", "cluster demo is asleep")
	b.Press(t, "Wake")
	b.Await(t, "cluster demo is awake")
	b.Press(t, "Destroy")
	b.Fill(t, "confirm", "staging")
	b.Press(t, "Destroy now")
	b.Await(t, "nothing was destroyed")
	b.Open(t, address+"clusters/clusters/demo")
	b.Press(t, "Destroy")
	b.Fill(t, "confirm", "demo")
	b.Press(t, "Destroy now")
	b.Await(t, "cluster demo is destroyed", "!env=dev")

	stranger := Must(clientcmd.LoadFromFile(h.Home.Kubeconfig()))(t)
	for _, user := range stranger.AuthInfos {
		user.Impersonate = "stranger"
	}
	other, _ := h.Console(t, "--kubeconfig", WriteFile(t, "kubeconfig", Must(clientcmd.Write(*stranger))(t)))
	b.Open(t, other)
	b.Await(t, "You may not see this", "hangar console -n", "!staging")
	b.Inspect(t, "forbidden")
	b.Open(t, address)
	h.OK(t, "down")
	b.Await(t, "The management side does not answer")
	stop()
	b.Await(t, "The console has stopped")
	b.Inspect(t, "disconnected")
}
