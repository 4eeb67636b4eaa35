package cli

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/test/framework"
)

func TestKubeconfigsOfOneClusterMergeWithEachIdentity(t *testing.T) {
	file := func(token, user string, groups ...string) string {
		const name = "clusters-demo"
		config := clientcmdv1.Config{
			Clusters:  []clientcmdv1.NamedCluster{{Name: name, Cluster: clientcmdv1.Cluster{Server: "https://demo.invalid"}}},
			AuthInfos: []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: clientcmdv1.AuthInfo{Token: token}}},
			Contexts:  []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name}}},
		}
		if user != "" {
			nameForUser(&config, user, groups)
		}
		return framework.WriteFile(t, "kubeconfig", framework.Must(yaml.Marshal(config))(t))
	}
	rules := clientcmd.ClientConfigLoadingRules{Precedence: []string{file("1", ""), file("2", "viewer"), file("3", "viewer", "b", "a")}}
	merged, got := framework.Must(rules.Load())(t), map[string]string{}
	for name, context := range merged.Contexts {
		got[name] = merged.AuthInfos[context.AuthInfo].Token
	}
	if diff := cmp.Diff(map[string]string{"clusters-demo": "1", "viewer@clusters-demo": "2", "viewer+a+b@clusters-demo": "3"}, got); diff != "" {
		t.Error(diff)
	}
}
