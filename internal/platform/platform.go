// Package platform declares the hooks through which Hangar makes machines, and all that those need.
// Each hook finds before it creates, so that it can be killed anywhere and called again.
package platform

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
)

// A Platform is a kind of place where machines run. None is no such place: there users bring them.
type Platform interface {
	// Open signs in to a cluster's project.
	Open(ctx context.Context, cluster Cluster) (Project, error)
	// Check finds what would keep a cluster, and then each of the pools, from being made. It makes nothing.
	Check(ctx context.Context, cluster Cluster, pools []Pool) (ofCluster problem.List, ofPools []problem.List)
}

// Platforms are those that Hangar has, by type.
type Platforms map[v1beta1.PlatformType]Platform

// A Project has the hooks of one cluster.
type Project interface {
	// Identity says where the cluster's resources are made and how they are marked. It makes nothing.
	Identity() v1beta1.Infrastructure
	// PreProvision makes what all machines need: a network and a security group.
	PreProvision(ctx context.Context) (v1beta1.Infrastructure, error)
	// InfraReady adds what depends on that, such as ports at fixed addresses.
	InfraReady(ctx context.Context, made *v1beta1.Infrastructure) error
	// PostDestroy removes all that was made for the cluster and its pools. It goes on past a failure.
	PostDestroy(ctx context.Context) error
	// Pool returns the hooks of one of the cluster's pools.
	Pool(pool Pool) Hooks
}

// Hooks are those of one pool.
type Hooks interface {
	// Machines lists them, oldest first. Of the provider IDs in known, it leaves out only those that are gone for certain.
	Machines(ctx context.Context, known []string) ([]Machine, error)
	// PreProvision finds or makes what a new machine needs, such as its image. It comes before Ignition and Create.
	PreProvision(ctx context.Context, progress func(string)) error
	// Ignition returns the user data for a new machine.
	Ignition(ctx context.Context, name string, boot Boot) ([]byte, error)
	Create(ctx context.Context, name string, userData []byte) error
	// Mark records a fact on the machine itself.
	Mark(ctx context.Context, machine Machine, mark Mark) error
	Delete(ctx context.Context, machine Machine) error
	// PostProvision gives the machines what needs them to be there, and removes what none of them needs any more.
	// It returns their floating IPs, by name.
	PostProvision(ctx context.Context, machines []Machine) (map[string]string, error)
	// PostDestroy removes all that was made for the pool alone. It goes on past a failure.
	PostDestroy(ctx context.Context) error
}

// A Cluster is what the hooks are told of one.
type Cluster struct {
	Namespace, Name, InfraID, ClusterID string
	Spec                                v1beta1.PlatformSpec
	OpenStack                           v1beta1.OpenStackOptions
	Networks                            resolve.Networks
	// Credentials are the entries of the Secret that the spec names.
	Credentials map[string][]byte
	// TrustBundle has further CAs for fetching an image.
	TrustBundle []byte
	// Made is what the cluster's status has on record.
	Made v1beta1.Infrastructure
}

// ClusterOf takes a copy of what the hooks need.
func ClusterOf(hc *v1beta1.HostedCluster, inputs resolve.Inputs) Cluster {
	hc = hc.DeepCopy()
	return Cluster{
		Namespace: hc.Namespace, Name: hc.Name, InfraID: hc.Spec.InfraID, ClusterID: hc.Spec.ClusterID, Spec: hc.Spec.Platform, OpenStack: hc.Spec.Hangar.OpenStack,
		Networks: resolve.ParseNetworks(hc.Spec.Networking), Credentials: inputs.Cloud, TrustBundle: inputs.TrustBundle, Made: hc.Status.Hangar.Infrastructure,
	}
}

// A Pool is what the hooks are told of one.
type Pool struct {
	Name      string
	Spec      v1beta1.NodePoolPlatform
	OpenStack v1beta1.OpenStackPoolOptions
	// Image is nil unless one is to be uploaded.
	Image *v1beta1.BootImage
	// ImageUnknown says that the release, which may have one, has not been read.
	ImageUnknown bool
	// Size is how many machines it has at least.
	Size int
	// Config names the configuration that a new machine gets.
	Config string
}

// PoolOf takes a copy of what the hooks need.
func PoolOf(pool *v1beta1.NodePool, release v1beta1.WorkerRelease) Pool {
	spec := pool.Spec.DeepCopy()
	p := Pool{Name: pool.Name, Spec: spec.Platform, OpenStack: spec.Hangar.OpenStack, Size: int(spec.Expected()), ImageUnknown: release.Image == ""}
	if own := spec.Platform.OpenStack; own != nil && own.ImageName == "" {
		p.Image = cmp.Or(p.OpenStack.Image, release.BootImage.DeepCopy())
	}
	return p
}

// A Mark is a fact that has to outlast the operator.
type Mark string

// Joined says that the machine has been a node, and Leaving that it is to be drained and deleted.
const (
	Joined  Mark = "joined"
	Leaving Mark = "leaving"
)

// A Machine is as its platform reports it.
type Machine struct {
	Name, ProviderID string
	Created          time.Time
	Addresses        []string
	// Building and Deleting say what the platform is doing to it, and Fault why it cannot run.
	Building, Deleting bool
	Fault              string
	Joined, Leaving    bool
	// OtherTemplate and OtherConfig say how it differs from one that would be made now.
	OtherTemplate, OtherConfig bool
}

// Boot is what a machine can be told, of which its platform makes user data.
type Boot struct {
	// Pointer is the pool's user data, which leads to the ignition server.
	Pointer     []byte
	TrustBundle []byte
	Proxy       ignition.Proxy
	// Whole writes all of one machine's configuration, so that it needs no ignition server.
	Whole func(ctx context.Context, machine string, to io.Writer) error
}

// An Error is a failure whose kind is known.
type Error struct {
	// Reason is a condition's.
	Reason string
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Invalid says that a field does not fit what the platform has.
func Invalid(field, cause, fix string) error {
	return &Error{Reason: v1beta1.ReasonValidationFailed, Err: problem.Problem{Field: field, Cause: cause, Fix: fix}}
}

// A Fault is an error as a condition has it. The zero Fault is none.
type Fault struct{ Reason, Message string }

// FaultOf takes the reason of the first error that has one.
func FaultOf(err error) Fault {
	if err == nil {
		return Fault{}
	} else if known, ok := errors.AsType[*Error](err); ok {
		return Fault{known.Reason, problem.OneLine(err)}
	}
	return Fault{v1beta1.ReasonCloudError, problem.OneLine(err)}
}
