package openstack

import (
	"io"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/platform"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

func TestASharedNetworkGetsNoAddressPairs(t *testing.T) {
	b := newBench(t)
	b.Image(t, "own")
	network := b.Admin.Make(t, lab.Neutron+"/networks", "name: for-"+b.Name)
	b.Admin.Make(t, lab.Neutron+"/subnets", "ip_version: 4, cidr: 192.168.9.0/24, network_id: "+network.ID)
	b.Admin.Do(t, http.MethodPost, lab.Neutron+"/rbac-policies",
		"rbac_policy: {action: access_as_shared, object_type: network, object_id: "+network.ID+", target_tenant: "+b.ProjectID+"}", nil)
	Check(t, b.provide(t, "network: {id: "+network.ID+"}", ""))
	same(t, "whether pods' packets need a tunnel", b.cluster.Made.FiltersSources, true)
	b.machine(t, b.pool(t, "a", "imageName: own", ""), "a-1", smallBoot(t))
	same(t, "the port's allowed addresses", ips(b.named(t, lab.Neutron+"/ports", "a-1-0").Pairs), "")
}

func TestAClusterKeepsItsRegionAndItsSubnetsDNS(t *testing.T) {
	b := newBench(t)
	outer := b.Admin.Make(t, lab.Neutron+"/networks", "name: outer-"+b.Name)
	b.Admin.Make(t, lab.Neutron+"/subnets", "ip_version: 4, cidr: 203.0.113.0/24, dns_nameservers: [203.0.113.53], network_id: "+outer.ID)
	for _, action := range []string{"access_as_external", "access_as_shared"} {
		b.Admin.Do(t, http.MethodPost, lab.Neutron+"/rbac-policies",
			"rbac_policy: {action: "+action+", object_type: network, object_id: "+outer.ID+", target_tenant: "+b.ProjectID+"}", nil)
	}
	Check(t, b.provide(t, "disableExternalNetwork: true", ""))
	Contains(t, b.platform.Describe(b.cluster.Made), "names no DNS server", "dnsNameservers")
	Check(t, b.provide(t, "externalNetwork: {id: "+outer.ID+"}", ""))
	same(t, "the name servers", b.List(t, lab.Neutron+"/subnets?id="+b.cluster.Made.SubnetIDs[0])[0].Nameservers, []string{"203.0.113.53"})

	region := b.cluster.Made.Region
	b.cluster.Made.Region = "Elsewhere"
	_, err := b.platform.Open(t.Context(), b.cluster)
	ErrorContains(t, err, "for the region "+region+", and the cluster lies in Elsewhere")
}

func TestASurgePassesAFullServerGroup(t *testing.T) {
	b := newBench(t)
	b.Image(t, "own")
	b.Admin.Do(t, http.MethodPut, lab.Nova+"/os-quota-sets/"+b.ProjectID, "quota_set: {server_group_members: 1}", nil)
	Check(t, b.provide(t, "disableExternalNetwork: true", ""))
	pool := b.pool(t, "a", "imageName: own", "")
	b.machine(t, pool, "a-1", smallBoot(t))
	servers := b.machine(t, pool, "a-2", smallBoot(t))
	Must(pool.Sync(t.Context(), servers))(t)
	same(t, "servers and groups", []int{len(servers), len(b.List(t, lab.Nova+"/os-server-groups"))}, []int{2, 2})
}

// The lab has no Cinder, so this looks only at the request.
func TestAFlavorWithNoDiskBootsFromAVolume(t *testing.T) {
	b := newBench(t)
	image := b.Image(t, "own")
	flavor := b.Admin.Make(t, lab.Nova+"/flavors", "name: diskless, vcpus: 1, ram: 512, disk: 0, os-flavor-access:is_public: false")
	b.Admin.Do(t, http.MethodPost, lab.Nova+"/flavors/"+flavor.ID+"/action", "addTenantAccess: {tenant: "+b.ProjectID+"}", nil)
	Check(t, b.provide(t, "disableExternalNetwork: true", ""))
	asked := make(chan string, 8)
	b.Front.Spoil(func(r *http.Request, pass func() *http.Response) *http.Response {
		if callOf(r) != "POST /v2.1/servers" {
			return pass()
		}
		asked <- string(Must(io.ReadAll(r.Body))(t))
		return lab.Rejection(http.StatusBadRequest, `{"badRequest": {"message": "no volumes here"}}`)
	})
	pool := &v1beta1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	pool.Spec.Platform.OpenStack = &v1beta1.OpenStackNodePoolPlatform{Flavor: "diskless", ImageName: "own"}
	_, err := b.open(t).Pool(platform.PoolOf(pool, v1beta1.WorkerRelease{Image: "builtin"})).Create(t.Context(), "a-1", smallBoot(t))
	if err == nil || len(asked) == 0 {
		t.Fatalf("Nova was not asked: %v", err)
	}
	Contains(t, <-asked, `"destination_type":"volume"`, `"volume_size":50`, `"delete_on_termination":true`, `"uuid":"`+image, `"imageRef":""`)
}
