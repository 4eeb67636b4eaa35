package platform

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// A Cluster is what a platform is told of one. It has no UID, so a HostedCluster that is created again finds its
// resources.
type Cluster struct {
	Namespace, Name, InfraID, ClusterID string
	// ID is that of its control plane, and KubernetesVersion what that runs. Both are empty until it has one.
	ID, KubernetesVersion string
	Spec                  v1beta1.PlatformSpec
	OpenStack             v1beta1.OpenStackOptions
	Networks              clusterspec.Networks
	// Credentials are the entries of the Secret that the spec names.
	Credentials map[string][]byte
	// TrustBundle has further CAs for fetching an image.
	TrustBundle []byte
	// API and Ignition are where it is published, and Kubeconfig names its administrator's Secret. They are empty at first.
	API                  v1beta1.APIEndpoint
	Ignition, Kubeconfig string
	// BaseDomain and PullSecret are as its spec has them.
	BaseDomain, PullSecret string
	// Made is what the cluster's status has on record.
	Made v1beta1.Infrastructure
}

// ClusterOf takes a copy of what a platform needs.
func ClusterOf(hc *v1beta1.HostedCluster, inputs references.Inputs) Cluster {
	hc = hc.DeepCopy()
	cluster := Cluster{
		ID:          hc.Status.Hangar.ID,
		Namespace:   hc.Namespace,
		Name:        hc.Name,
		InfraID:     hc.Spec.InfraID,
		ClusterID:   hc.Spec.ClusterID,
		Spec:        hc.Spec.Platform,
		OpenStack:   hc.Spec.Hangar.OpenStack,
		Networks:    clusterspec.ParseNetworks(hc.Spec.Networking),
		Credentials: inputs.Cloud,
		TrustBundle: inputs.TrustBundle,
		Made:        hc.Status.Hangar.Infrastructure,
		API:         hc.Status.ControlPlaneEndpoint,
		Ignition:    hc.Status.IgnitionEndpoint,
		BaseDomain:  hc.Spec.DNS.BaseDomain,
		PullSecret:  hc.Spec.PullSecret.Name,
	}
	if hc.Status.Kubeconfig != nil {
		cluster.Kubeconfig = hc.Status.Kubeconfig.Name
	}
	if running := hc.Status.Hangar.Running; running != nil {
		cluster.KubernetesVersion = running.Release.KubernetesVersion
	}
	return cluster
}

// A Pool is what a platform is told of one.
type Pool struct {
	Name, Arch string
	Spec       v1beta1.NodePoolPlatform
	OpenStack  v1beta1.OpenStackPoolOptions
	Format     v1beta1.BootstrapFormat
	// Release is the zero value until it has been read.
	Release v1beta1.WorkerRelease
	// Size is how many servers it has at least.
	Size int
	// Autoscaled says that it may get more at any time.
	Autoscaled bool
	// Config names the configuration that a new server gets. It is empty if a new configuration needs no new server.
	Config string
}

// PoolOf takes a copy of what a platform needs.
func PoolOf(pool *v1beta1.NodePool, release v1beta1.WorkerRelease) Pool {
	spec := pool.Spec.DeepCopy()
	return Pool{
		Name:       pool.Name,
		Arch:       spec.Arch,
		Spec:       spec.Platform,
		OpenStack:  spec.Hangar.OpenStack,
		Format:     spec.Hangar.BootstrapFormat.For(release),
		Release:    *release.DeepCopy(),
		Size:       int(spec.Expected()),
		Autoscaled: spec.AutoScaling != nil,
	}
}

// A Mark is a fact that a server bears, so that it outlasts the server's Machine.
type Mark string

// Joined says that the server has been a node, and Leaving that its Machine has been deleted.
const (
	Joined  Mark = "joined"
	Leaving Mark = "leaving"
)

// A Server is as its platform reports it.
type Server struct {
	Name, ProviderID string
	// NodeProviderID is for a platform with OwnProviderIDs, and empty until that has one.
	NodeProviderID string
	// Progress, if not empty, says what its building waits for.
	Progress  string
	Created   time.Time
	Addresses []string
	// Building and Deleting say what the platform is doing to it, and Fault why it cannot run.
	Building, Deleting bool
	Fault              string
	Joined, Leaving    bool
	// Note, if not empty, is what its pool's status says of it.
	Note string
	// OtherTemplate and OtherConfig say how it differs from one that would be made now.
	OtherTemplate, OtherConfig bool
}

// Boot is what a server can be told, of which its platform makes user data.
type Boot struct {
	// Pointer is the pool's user data, which leads to the ignition server.
	Pointer     []byte
	TrustBundle []byte
	Proxy       ignition.Proxy
	// Whole writes all of one server's configuration, so that it needs no ignition server.
	Whole func(ctx context.Context, machine string, to io.Writer) error
}

// Digest names plain data, such as what a task asks of a platform. Resources bear such names, so it must not change.
func Digest(values ...any) string {
	data, _ := json.Marshal(values)
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
