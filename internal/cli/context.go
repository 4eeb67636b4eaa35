package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/home"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

func addNoContextFlag(flags *pflag.FlagSet, off *bool) {
	flags.BoolVar(off, "no-context", false, "leave your kubeconfig alone, instead of adding a context and switching to it")
}

// A userKubeconfig is the file in which the embedded side's clusters get contexts.
type userKubeconfig struct {
	// path is empty for a user who has no home directory.
	path string
	home home.Home
}

// findUserKubeconfig returns kubectl's first file that is not one of Hangar's own, as it is after `eval "$(hangar up)"`.
func findUserKubeconfig(h home.Home) userKubeconfig {
	paths := slices.DeleteFunc(clientcmd.NewDefaultClientConfigLoadingRules().GetLoadingPrecedence(), func(path string) bool {
		resolved, _ := filepath.EvalSymlinks(path)
		return path == "" || strings.HasPrefix(path, string(h)+"/") || strings.HasPrefix(resolved, string(h)+"/")
	})
	path := append(paths, clientcmd.RecommendedHomeFile)[0]
	if path == clientcmd.RecommendedHomeFile && !filepath.IsAbs(path) {
		return userKubeconfig{home: h}
	}
	// A link, as to a directory of dotfiles, stays one.
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	return userKubeconfig{path: path, home: h}
}

func contextName(hc *v1beta1.HostedCluster) string {
	if hc.Namespace == defaultNamespace {
		return "hangar-" + hc.Name
	}
	return "hangar-" + hc.Name + "." + hc.Namespace
}

// entryName is that of the context's cluster and user. By its ID a context of another cluster is never taken for this one's.
func entryName(id string) string { return "hangar-" + id }

// homeExtension tells this home's entries from those of another, which shares the file.
const homeExtension = "hangar.dev/home"

func (k userKubeconfig) mark() []byte {
	mark, _ := json.Marshal(map[string]home.Home{"path": k.home}) // it is text
	return mark
}

// goneClusters returns, by their contexts' names, the IDs of this home's clusters that are not among those that it has.
func (k userKubeconfig) goneClusters(have []string) (map[string]string, error) {
	config, err := clientcmd.LoadFromFile(k.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", k.path, err)
	}
	gone := map[string]string{}
	for name, c := range config.Contexts {
		id := strings.TrimPrefix(c.Cluster, entryName(""))
		if cluster := config.Clusters[c.Cluster]; cluster != nil && !slices.Contains(have, id) {
			if mark, ok := cluster.Extensions[homeExtension].(*apiruntime.Unknown); ok && bytes.Equal(mark.Raw, k.mark()) {
				gone[name] = id
			}
		}
	}
	return gone, nil
}

// edit changes the file, unless change reports that there is nothing to do.
func (k userKubeconfig) edit(ctx context.Context, change func(*clientcmdapi.Config) bool) error {
	if k.path == "" {
		return nil
	}
	unlock, err := k.home.ChangeLock().Take(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	config, err := clientcmd.LoadFromFile(k.path)
	if errors.Is(err, fs.ErrNotExist) {
		config, err = clientcmdapi.NewConfig(), nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", k.path, err)
	}
	if !change(config) {
		return nil
	}
	text, err := clientcmd.Write(*config)
	if err != nil {
		return err
	}
	return statefile.Replace(k.path, text, statefile.Durable)
}

// put adds a cluster's context and switches to it or, with onlyRefresh, renews the one that is there.
func (k userKubeconfig) put(ctx context.Context, hc *v1beta1.HostedCluster, admin []byte, onlyRefresh bool) error {
	own, err := clientcmd.Load(admin)
	if err != nil {
		return err
	}
	from := own.Contexts[own.CurrentContext]
	if from == nil {
		return errors.New("the cluster's kubeconfig has no current context")
	}
	entry := entryName(hc.Status.Hangar.ID)
	return k.edit(ctx, func(config *clientcmdapi.Config) bool {
		if onlyRefresh && config.Clusters[entry] == nil {
			return false
		}
		config.Clusters[entry] = own.Clusters[from.Cluster]
		config.Clusters[entry].Extensions[homeExtension] = &apiruntime.Unknown{Raw: k.mark()}
		config.AuthInfos[entry] = own.AuthInfos[from.AuthInfo]
		if onlyRefresh {
			return true
		}
		name := contextName(hc)
		// The namespace that the user has chosen stays.
		if have := config.Contexts[name]; have == nil || have.Cluster != entry {
			config.Contexts[name] = &clientcmdapi.Context{Cluster: entry, AuthInfo: entry}
		}
		config.CurrentContext = name
		return true
	})
}

// remove takes out each context of the clusters with these IDs, also one that the user has renamed.
func (k userKubeconfig) remove(ctx context.Context, ids ...string) error {
	return k.edit(ctx, func(config *clientcmdapi.Config) (changed bool) {
		for _, id := range ids {
			entry := entryName(id)
			changed = changed || config.Clusters[entry] != nil
			delete(config.Clusters, entry)
			delete(config.AuthInfos, entry)
			for name, c := range config.Contexts {
				if c.Cluster != entry {
					continue
				}
				delete(config.Contexts, name)
				if config.CurrentContext == name {
					config.CurrentContext = ""
				}
			}
		}
		return changed
	})
}

// switchContext only warns of a failure, since the cluster is there. On Kubernetes it does nothing: the current context
// is then how later commands find the management side.
func (m *management) switchContext(ctx context.Context, hc *v1beta1.HostedCluster, p *progress) {
	kubeconfig := findUserKubeconfig(m.home)
	if m.home == "" || kubeconfig.path == "" {
		return
	}
	admin, err := m.adminKubeconfig(ctx, hc)
	if err == nil {
		err = kubeconfig.put(ctx, hc, admin, false)
	}
	if err != nil {
		p.warn("your kubeconfig is left as it was: %v", err)
		return
	}
	p.done("the current context of %s is now %s", kubeconfig.path, contextName(hc))
}
