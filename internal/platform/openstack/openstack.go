// Package openstack makes a cluster's machines as Nova servers, with the networks and images that they need.
package openstack

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	services "github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"golang.org/x/sync/semaphore"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/cidrs"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/openstack/clouds"
)

// Platform keeps its sessions, so that Keystone is asked once for each set of credentials.
type Platform struct {
	mu       sync.Mutex
	sessions map[string]*session
	// locks has one for each boot image and server group, which several pools or servers may want at once.
	locks sync.Map
}

// Provisioner implements platform.Platform.
func (p *Platform) Provisioner() platform.Provisioner { return p }

// Traits implements platform.Provisioner.
func (*Platform) Traits(spec *v1beta1.NodePoolSpec) platform.Traits {
	traits := platform.Traits{BootImage: true, ConsoleCommand: "openstack console log show"}
	if spec.Hangar.OpenStack.Ignition == v1beta1.OpenStackIgnitionGlance {
		traits.ConfigStore = "Glance"
	}
	return traits
}

// Limitations implements platform.Provisioner.
func (*Platform) Limitations(withController bool) string {
	if withController {
		return "Hangar runs no Cinder CSI driver, so claims get no volume"
	}
	return "Hangar runs no OpenStack cloud controller and no Cinder CSI driver, so Services get no load balancer and claims no volume"
}

// Describe implements platform.Provisioner.
func (*Platform) Describe(made v1beta1.Infrastructure) string {
	if made.NetworkID == "" {
		return ""
	}
	text := fmt.Sprintf("machines get the network %s; all that was made has the tag %s", made.NetworkID, made.Tag)
	if !made.LoadBalancers {
		text += "; the cloud has no Octavia, so Services get no load balancer"
	}
	if made.LacksDNS {
		text += "; its subnet names no DNS server -> unless Neutron resolves names itself, set managedSubnets[0].dnsNameservers"
	}
	return text
}

// A project holds one cluster's resources.
type project struct {
	*session
	platform *Platform
	cluster  platform.Cluster
	spec     *v1beta1.OpenStackPlatformSpec
	own      owner
}

const specField, optionsField = "spec.platform.openstack.", "spec.hangar.openstack."

// Open signs in, unless it has before.
func (p *Platform) Open(ctx context.Context, cluster platform.Cluster) (platform.Project, error) {
	return p.open(ctx, cluster)
}

func (p *Platform) open(ctx context.Context, cluster platform.Cluster) (*project, error) {
	spec := cluster.Spec.OpenStack
	if spec == nil {
		return nil, platform.Invalid("spec.platform.openstack", "it is not set", "set its identityRef")
	}
	cloud, err := clouds.Files(cluster.Credentials).Cloud(spec.IdentityRef.CloudName)
	if err != nil {
		return nil, &platform.Error{
			Reason: v1beta1.ReasonInvalidCredentials, Err: fmt.Errorf("the Secret %s: %w", spec.IdentityRef.Name, err),
		}
	}
	s, err := p.session(ctx, platform.Digest(cloud, cloud.Auth), cloud)
	if err != nil {
		return nil, err
	}
	if was := cluster.Made.ProjectID; was != "" && was != s.projectID {
		// There, nothing would be found: all would be made again, and a deletion would leave the first behind.
		return nil, &platform.Error{Reason: v1beta1.ReasonInvalidCredentials,
			Err: fmt.Errorf("the credentials are for the project %s, and the cluster lies in %s\n"+
				"  put that project's into the Secret %s", s.projectID, was, spec.IdentityRef.Name)}
	}
	if was := cluster.Made.Region; was != "" && was != s.region {
		return nil, &platform.Error{Reason: v1beta1.ReasonInvalidCredentials,
			Err: fmt.Errorf("the credentials are for the region %s, and the cluster lies in %s\n"+
				"  set region_name to that in the Secret %s", s.region, was, spec.IdentityRef.Name)}
	}
	return &project{session: s, platform: p, cluster: cluster, spec: spec, own: ownerOf(cluster)}, nil
}

func (p *Platform) session(ctx context.Context, key string, cloud clouds.Cloud) (s *session, err error) {
	p.mu.Lock()
	s = p.sessions[key]
	p.mu.Unlock()
	if s == nil {
		s, err = signIn(ctx, cloud)
		if err != nil {
			return nil, err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sessions == nil {
		p.sessions = map[string]*session{}
	}
	// The catalog is read only at a sign-in, and so is read anew now and then.
	p.sessions[key] = s
	maps.DeleteFunc(p.sessions, func(_ string, old *session) bool { return time.Since(old.began) > time.Hour })
	return s, nil
}

func (p *project) Identity() v1beta1.Infrastructure {
	return v1beta1.Infrastructure{ProjectID: p.projectID, Region: p.region, Tag: p.own.mark()}
}

func (p *project) Provision(ctx context.Context) (v1beta1.Infrastructure, error) {
	made := p.Identity()
	_, noOctavia := services.NewLoadBalancerV2(p.neutron.ProviderClient, p.cloud.Endpoints())
	made.LoadBalancers = noOctavia == nil
	l, err := p.findLayout(ctx)
	if err == nil && l.managed() {
		err = p.makeNetwork(ctx, &l)
		made.LacksDNS = !slices.ContainsFunc(l.subnets, func(s subnets.Subnet) bool { return len(s.DNSNameservers) > 0 })
	}
	if err != nil {
		return made, err
	}
	made.NetworkID, made.ExternalNetworkID = l.network.ID, l.external
	for _, subnet := range l.subnets {
		made.SubnetIDs = append(made.SubnetIDs, subnet.ID)
	}
	if made.FiltersSources, err = p.refusesPairs(ctx, l.network); err != nil {
		return made, err
	}
	if l.network.secured() && !made.FiltersSources {
		// Hangar's pod network is routed, so a machine sends from its pods' addresses whatever the load balancer.
		made.AllowedAddresses = cidrs.Strings(p.cluster.Networks.Pods)
	}
	if l.network.secured() && !p.isPowerVC() {
		made.SecurityGroupID, err = p.securityGroup(ctx, p.own, p.name("worker"), p.workerRules(l.ranges()))
		if err != nil {
			return made, err
		}
	}
	if err := p.claimPorts(ctx, made.NetworkID); err != nil {
		return made, err
	}
	err = p.provisionVIPs(ctx, &made)
	return made, err
}

// lock waits until nothing else works on the cluster's resource with that name.
func (p *project) lock(ctx context.Context, name string) (unlock func(), err error) {
	held, _ := p.platform.locks.LoadOrStore(p.own.mark()+name, semaphore.NewWeighted(1))
	lock, _ := held.(*semaphore.Weighted)
	return func() { lock.Release(1) }, lock.Acquire(ctx, 1)
}

func (p *project) isPowerVC() bool { return p.cluster.OpenStack.Variant == v1beta1.OpenStackPowerVC }

// name is for people. Only a mark says whose a resource is.
func (p *project) name(role string) string {
	return fmt.Sprintf("%.63s-%.150s", p.cluster.InfraID, role)
}
