package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
)

func createKubeconfigCommand() *cobra.Command {
	var t target
	var output format
	var forward bool
	var own shortLived
	cmd := &cobra.Command{
		Use:   "kubeconfig [NAME]",
		Short: "Print an administrator's kubeconfig",
		Long: `Print an administrator's kubeconfig for a cluster. With no name, print one for all clusters,
with contexts named NAMESPACE-NAME.

With --ttl, --user or --group, it has a new credential that expires by itself, and of which a
ClientCertificate is the record. With --user, its user and context are named USER@NAMESPACE-NAME, or
USER+GROUP@NAMESPACE-NAME. "hangar rotate admin-kubeconfigs" revokes both kinds.`,
		Example: "  hangar create kubeconfig demo > demo.kubeconfig\n" +
			"  hangar create kubeconfig demo --ttl 1h --user ada --group developers",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: t.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := t.takeName(args, false); err != nil {
				return err
			}
			short, err := own.wanted(cmd, t.name)
			if err != nil {
				return err
			}
			m, clusters, err := t.clusters(cmd.Context(), t.name == "" && !cmd.Flags().Changed("namespace"))
			if err != nil {
				return err
			}
			all := clientcmdv1.Config{APIVersion: "v1", Kind: "Config"}
			for _, hc := range clusters {
				if err := m.mergeKubeconfig(cmd.Context(), &hc, &all); err != nil && t.name != "" {
					return err
				} else if err != nil {
					newProgress(cmd.ErrOrStderr()).warn("%v", err)
				}
			}
			if len(all.Contexts) == 0 {
				return errors.New("no cluster has a kubeconfig\n  make one with `hangar create cluster NAME --wait`")
			}
			if short {
				if all.AuthInfos[0].AuthInfo, err = own.issue(cmd.Context(), m, &clusters[0]); err != nil {
					return err
				}
				if cmd.Flags().Changed("user") {
					nameForUser(&all, own.user, own.groups)
				}
			}
			if forward {
				if err := throughForward(m, clusters, &all, newProgress(cmd.ErrOrStderr())); err != nil {
					return err
				}
			}
			all.CurrentContext = all.Contexts[0].Name
			return output.print(cmd.OutOrStdout(), all)
		},
	}
	t.addFlags(cmd)
	output.addFlag(cmd)
	own.addFlags(cmd)
	cmd.Flags().BoolVar(&forward, "port-forward", false,
		"point it at localhost:6443, for a kubectl port-forward to the API server's pods")
	return cmd
}

func (m *management) adminKubeconfig(ctx context.Context, hc *v1beta1.HostedCluster) ([]byte, error) {
	if hc.Status.Kubeconfig == nil {
		return nil, fmt.Errorf("cluster %s has no kubeconfig yet\n  `hangar status %s` says why", hc.Name, nameArgs(hc))
	}
	var secret corev1.Secret
	err := m.Get(ctx, client.ObjectKey{Namespace: hc.Namespace, Name: hc.Status.Kubeconfig.Name}, &secret)
	return secret.Data[v1beta1.KubeconfigKey], m.explain(err)
}

func (m *management) guestConfig(ctx context.Context, hc *v1beta1.HostedCluster) (*rest.Config, error) {
	kubeconfig, err := m.adminKubeconfig(ctx, hc)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	if m.home != "" {
		config.Proxy = http.ProxyURL(nil) // it runs here, whatever name it is published under
	}
	bypassProxyIfLocal(config)
	return config, nil
}

// nameForUser keeps the identities of one cluster apart when their files are merged, where the first of a name wins.
func nameForUser(config *clientcmdv1.Config, user string, groups []string) {
	identity := append([]string{user}, slices.Sorted(slices.Values(groups))...)
	name := strings.Join(identity, "+") + "@" + config.Contexts[0].Name
	config.AuthInfos[0].Name = name
	config.Contexts[0].Name = name
	config.Contexts[0].Context.AuthInfo = name
}

func (m *management) mergeKubeconfig(ctx context.Context, hc *v1beta1.HostedCluster, all *clientcmdv1.Config) error {
	data, err := m.adminKubeconfig(ctx, hc)
	if err != nil {
		return err
	}
	var one clientcmdv1.Config
	if err := yaml.Unmarshal(data, &one); err != nil || len(one.Contexts) != 1 || len(one.Clusters) != 1 ||
		len(one.AuthInfos) != 1 {
		return fmt.Errorf("the Secret %s does not hold the kubeconfig that Hangar wrote\n"+
			"  delete it, and Hangar writes it again", hc.Status.Kubeconfig.Name)
	}
	name := one.Contexts[0].Name
	for _, other := range all.Contexts {
		if other.Name == name { // as a-b/c and a/b-c are
			name += "-" + hc.Status.Hangar.ID
		}
	}
	one.Clusters[0].Name = name
	one.AuthInfos[0].Name = name
	one.Contexts[0].Name = name
	one.Contexts[0].Context.Cluster = name
	one.Contexts[0].Context.AuthInfo = name
	all.Clusters = append(all.Clusters, one.Clusters...)
	all.AuthInfos = append(all.AuthInfos, one.AuthInfos...)
	all.Contexts = append(all.Contexts, one.Contexts...)
	return nil
}

func throughForward(m *management, clusters []v1beta1.HostedCluster, config *clientcmdv1.Config, p *progress) error {
	if len(clusters) != 1 {
		return misuse("--port-forward takes the name of one cluster")
	}
	if !m.capabilities().Images {
		return errors.New("the embedded side has no pods to forward to\n  leave --port-forward out")
	}
	config.Clusters[0].Cluster.Server = "https://localhost:6443"
	p.done("it works while this runs: kubectl port-forward -n %s service/%s 6443",
		clusters[0].Status.Hangar.Namespace, v1beta1.KubeAPIServer)
	return nil
}
