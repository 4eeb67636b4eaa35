package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/test/framework"
)

func kubeconfigOf(name string) string {
	return strings.ReplaceAll(`{kind: Config, apiVersion: v1, current-context: NAME, contexts: [{name: NAME, context: {cluster: NAME, user: NAME}}],
  clusters: [{name: NAME, cluster: {server: "https://NAME.invalid", certificate-authority: ca.crt}}], users: [{name: NAME, user: {}}]}`, "NAME", name)
}

func TestAContextComesAndGoesAndTheUsersOwnStay(t *testing.T) {
	h := home.Home(framework.Must(filepath.EvalSymlinks(t.TempDir()))(t))
	framework.Check(t, h.Create())
	file, link := framework.WriteFile(t, "dotfile", kubeconfigOf("work")), filepath.Join(t.TempDir(), "config")
	framework.Check(t, os.Symlink(file, link))
	t.Setenv("KUBECONFIG", h.Kubeconfig()+":"+link)
	kubeconfig := findUserKubeconfig(h)
	hc := &v1beta1.HostedCluster{}
	hc.Namespace, hc.Name, hc.Status.Hangar.ID = defaultNamespace, "demo", "id"
	content := func() string { return string(framework.Must(os.ReadFile(file))(t)) }

	framework.Check(t, kubeconfig.put(t.Context(), hc, []byte(kubeconfigOf("first")), true))
	framework.Check(t, kubeconfig.remove(t.Context(), "id"))
	if content() != kubeconfigOf("work") {
		t.Fatalf("a file without the context was rewritten:\n%s", content())
	}
	framework.Check(t, kubeconfig.put(t.Context(), hc, []byte(kubeconfigOf("first")), false))
	framework.Check(t, kubeconfig.put(t.Context(), hc, []byte(kubeconfigOf("second")), true))
	framework.Check(t, kubeconfig.remove(t.Context(), "another"))
	framework.Contains(t, content(), "current-context: hangar-demo", "second.invalid", "work.invalid", "certificate-authority: ca.crt")

	framework.Check(t, kubeconfig.remove(t.Context(), "id"))
	left := framework.Must(clientcmd.LoadFromFile(link))(t)
	if len(left.Contexts)+len(left.Clusters)+len(left.AuthInfos) != 3 || left.Contexts["work"] == nil || left.CurrentContext != "" {
		t.Errorf("this is left:\n%s", content())
	}

	framework.Check(t, os.WriteFile(file, []byte("clusters: ["), 0o600))
	framework.ErrorContains(t, kubeconfig.put(t.Context(), hc, []byte(kubeconfigOf("first")), false), "dotfile")
	framework.Contains(t, content(), "clusters: [")
}
