package localnodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/daemon/localnode"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/platform"
)

// servers are the nodes of one pool.
type servers struct {
	*project
	pool platform.Pool
}

const providerPrefix = "local:///"

func (s *servers) providerID(name string) string { return providerPrefix + s.cluster.ID + "/" + name }

// Prepare checks the machine, and gets the nodes' binaries.
func (s *servers) Prepare(ctx context.Context, progress func(string)) error {
	if s.pool.Size == 0 && !s.pool.Autoscaled {
		return nil
	}
	if _, found := s.platform.Check(ctx, s.cluster, []platform.Pool{s.pool}); len(found[0]) > 0 {
		return &platform.Error{Reason: v1beta1.ReasonValidationFailed, Err: found[0]}
	}
	programs, err := s.fetchPrograms(ctx, progress)
	if err != nil {
		return err
	}
	return s.locked(func() error {
		for name, program := range programs {
			if err := s.addProgram(name, program); err != nil {
				return fmt.Errorf("sharing %s with the nodes: %w", name, err)
			}
		}
		return errors.Join(localnode.MakeDir(s.local.Volumes(), 0o755), s.ensureSettings())
	})
}

// fetchPrograms returns, by their names in the nodes, this build of Hangar and what else the nodes lack.
func (s *servers) fetchPrograms(ctx context.Context, progress func(string)) (map[string]v1beta1.Program, error) {
	resolver := s.platform.Resolver
	programs := map[string]v1beta1.Program{localnode.HangarProgram: resolver.Self}
	// These are looked for once. Their images run here as they are, and the nodes pull those if there is no binary.
	if !s.local.HasProgram(localnode.HangarProgram) {
		if coreDNS, err := resolver.CoreDNS(ctx, progress); err == nil {
			programs[localnode.CoreDNSProgram] = coreDNS
		}
		if server, err := resolver.MetricsServer(ctx); err == nil {
			programs[localnode.MetricsServerProgram] = server
		}
	}
	for _, wanted := range []struct{ name, binary, version string }{
		{localnode.KubeProxyProgram(s.cluster.KubernetesVersion), "kube-proxy", s.cluster.KubernetesVersion},
		{s.kubelet(), "kubelet", s.pool.Release.KubernetesVersion},
	} {
		if wanted.name == "" || wanted.version == "" || s.local.HasProgram(wanted.name) {
			continue
		}
		program, err := resolver.NodeProgram(ctx, wanted.binary, wanted.version, progress)
		if err != nil {
			return nil, err
		}
		programs[wanted.name] = program
	}
	return programs, ctx.Err()
}

// kubelet names the shared one. It is empty for a release that has its own.
func (s *servers) kubelet() string {
	if s.pool.Release.KubeletImage != "" || s.pool.Release.KubernetesVersion == "" {
		return ""
	}
	return localnode.KubeletProgram(s.pool.Release.KubernetesVersion)
}

func (s *servers) Create(_ context.Context, name string, boot platform.Boot) (string, error) {
	userData, err := ignition.ForMachine(boot.Pointer, name, boot.TrustBundle)
	if err != nil {
		return "", err
	}
	return s.providerID(name), s.locked(func() error {
		nodes, err := s.local.AllNodes()
		if err != nil {
			return err
		}
		if _, exists := nodes[name]; exists {
			return s.supervise()
		}
		node := localnode.Node{
			Pool:     s.pool.Name,
			Created:  time.Now().UTC(),
			UserData: userData,
			Kubelet:  s.kubelet(),
			Spec:     settingsOf(s.pool.Spec),
			Config:   s.pool.Config,
		}
		if node.Address, err = freeAddress(nodes); err != nil {
			return err
		}
		err = errors.Join(localnode.MakeDir(s.local.Disk(name), 0o755), os.MkdirAll(filepath.Dir(s.local.Log(name)), 0o700))
		if err != nil {
			return err
		}
		return errors.Join(s.local.Nodes().Put(name, node), s.supervise())
	})
}

// freeAddress goes round the subnet. A node that took the address of one which has just gone would be refused its
// certificate, for as long as the other's Node lasts.
func freeAddress(nodes map[string]localnode.Node) (netip.Addr, error) {
	taken := map[netip.Addr]bool{}
	newest := localnode.Node{Address: localnode.FirstAddress().Prev()}
	for _, node := range nodes {
		taken[node.Address] = true
		if node.Created.After(newest.Created) {
			newest = node
		}
	}
	for _, from := range []netip.Addr{newest.Address.Next(), localnode.FirstAddress()} {
		// The subnet's last address is its broadcast address.
		for address := from; localnode.Subnet().Contains(address.Next()); address = address.Next() {
			if !taken[address] {
				return address, nil
			}
		}
	}
	return netip.Addr{}, &platform.Error{
		Reason: v1beta1.ReasonQuotaExceeded,
		Err:    fmt.Errorf("the cluster has %d local nodes, and their network has room for no more", len(nodes)),
	}
}

func (s *servers) Delete(ctx context.Context, name, providerID string) (bool, error) {
	if providerID != "" && providerID != s.providerID(name) || !s.exists() {
		return true, nil
	}
	node, err := s.local.Nodes().Get(name)
	if err == nil && node != nil && !node.Deleted && node.Pool != s.pool.Name {
		return true, nil
	}
	err = s.deleteNode(ctx, name)
	return err == nil, err
}

func (s *servers) List(context.Context, []string) ([]platform.Server, error) {
	nodes, err := s.local.AllNodes()
	if err != nil {
		return nil, err
	}
	var listed []platform.Server
	for name, node := range nodes {
		if node.Pool != s.pool.Name {
			continue
		}
		listed = append(listed, platform.Server{
			Name:          name,
			ProviderID:    s.providerID(name),
			Created:       node.Created,
			Addresses:     []string{node.Address.String()},
			Deleting:      node.Deleted,
			Fault:         s.fault(name),
			Note:          s.local.LimitsNote(),
			Joined:        node.Joined,
			Leaving:       node.Leaving,
			OtherTemplate: !equality.Semantic.DeepEqual(node.Spec, settingsOf(s.pool.Spec)),
			OtherConfig:   s.pool.Config != "" && node.Config != s.pool.Config,
		})
	}
	slices.SortFunc(listed, func(a, b platform.Server) int {
		return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name))
	})
	return listed, nil
}

func (s *servers) fault(name string) string {
	if failure, _ := s.local.Failures().Get(name); failure != nil {
		return *failure
	}
	return s.hostFailure()
}

func (s *servers) Mark(_ context.Context, server platform.Server, mark platform.Mark) error {
	return s.locked(func() error {
		node, err := s.local.Nodes().Get(server.Name)
		if node == nil {
			return err
		}
		node.Joined = node.Joined || mark == platform.Joined
		node.Leaving = node.Leaving || mark == platform.Leaving
		return s.local.Nodes().Put(server.Name, *node)
	})
}

// Sync has nothing to do: Prepare keeps all that the nodes share in line.
func (*servers) Sync(context.Context, []platform.Server) (map[string]string, error) { return nil, nil }

// Destroy has nothing to do: the volumes and the images are the cluster's, and go with it.
func (*servers) Destroy(context.Context) error { return nil }

// Capacity implements platform.Sized. Each node offers all of the machine.
func (*servers) Capacity() corev1.ResourceList { return localnode.Capacity() }
