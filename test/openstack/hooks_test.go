package openstack

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/nodepool/ignition"
	"github.com/hangar-project/hangar/internal/platform"
	provider "github.com/hangar-project/hangar/internal/platform/openstack"
	"github.com/hangar-project/hangar/internal/platform/openstack/clouds"
	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
	. "github.com/hangar-project/hangar/test/system"
)

// A bench calls the platform itself, for what needs no control plane.
type bench struct {
	*lab.Project
	platform provider.Platform
	cluster  platform.Cluster
}

func newBench(t *testing.T) *bench {
	lab.Require(t)
	t.Parallel()
	b := &bench{Project: cloud.NewProject(t)}
	b.cluster = platform.Cluster{
		Namespace:   "clusters",
		Name:        "demo",
		InfraID:     "demo",
		Credentials: clouds.Files{clouds.File: []byte(b.CloudsYAML()), clouds.CAKey: b.Front.CA},
	}
	b.cluster.Networks.Pods = []netip.Prefix{netip.MustParsePrefix("10.132.0.0/14")}
	return b
}

func decode[T any](t *testing.T, fields string) (value T) {
	Check(t, yaml.UnmarshalStrict([]byte("{"+fields+"}"), &value))
	return value
}

func (b *bench) open(t *testing.T) platform.Project {
	return Must(b.platform.Open(t.Context(), b.cluster))(t)
}

// provide takes the fields of spec.platform.openstack and of spec.hangar.openstack.
func (b *bench) provide(t *testing.T, spec, options string) (err error) {
	b.cluster.Spec.OpenStack = new(decode[v1beta1.OpenStackPlatformSpec](t, "identityRef: {name: s, cloudName: lab}, "+spec))
	b.cluster.OpenStack = decode[v1beta1.OpenStackOptions](t, options)
	made, err := b.open(t).Provision(t.Context())
	if err == nil {
		b.cluster.Made = made
	}
	return err
}

func (b *bench) pool(t *testing.T, name, spec, options string) platform.Servers {
	pool := &v1beta1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pool.Spec.Platform.OpenStack = new(decode[v1beta1.OpenStackNodePoolPlatform](t, "flavor: "+lab.Flavor+", "+spec))
	pool.Spec.Hangar.OpenStack = decode[v1beta1.OpenStackPoolOptions](t, options)
	return b.open(t).Pool(platform.PoolOf(pool, v1beta1.WorkerRelease{Image: "builtin"}))
}

func smallBoot(t *testing.T) platform.Boot {
	cluster := ignition.Cluster{Ignition: lab.Host + ":1", ServingCA: []byte("a CA")}
	return platform.Boot{Pointer: Must(ignition.UserData(cluster, "clusters/a", "hash", "token"))(t)}
}

// machine makes one, twice, and returns the pool's once it is built.
func (b *bench) machine(t *testing.T, pool platform.Servers, name string, boot platform.Boot) (machines []platform.Server) {
	id := Must(pool.Create(t.Context(), name, boot))(t)
	same(t, "the server of a second call", Must(pool.Create(t.Context(), name, boot))(t), id)
	Eventually(t, func() error {
		machines = Must(pool.List(t.Context(), nil))(t)
		if slices.ContainsFunc(machines, func(m platform.Server) bool { return m.Building }) {
			return errors.New("still building")
		}
		return nil
	})
	return machines
}

func (b *bench) named(t *testing.T, collection, name string) lab.Thing {
	t.Helper()
	found := b.List(t, collection+"?name="+url.QueryEscape(name))
	if len(found) != 1 {
		t.Fatalf("%s has %d called %s", collection, len(found), name)
	}
	return found[0]
}

func ips(addresses []lab.Address) string {
	var texts []string
	for _, a := range addresses {
		texts = append(texts, a.IP)
	}
	slices.Sort(texts)
	return strings.Join(texts, " ")
}

func TestTheUsersOwnNetworkInBothFamilies(t *testing.T) {
	b := newBench(t)
	b.Image(t, "own")
	b.cluster.Networks.Pods = append(b.cluster.Networks.Pods, netip.MustParsePrefix("fd01::/48"))
	network := b.Make(t, lab.Neutron+"/networks", "name: mine")
	storage := b.Make(t, lab.Neutron+"/networks", "name: storage")
	subnet := b.Make(t, lab.Neutron+"/subnets",
		"ip_version: 4, cidr: 192.168.7.0/24, allocation_pools: [{start: 192.168.7.100, end: 192.168.7.200}], network_id: "+
			network.ID)
	b.Make(t, lab.Neutron+"/subnets", `ip_version: 6, cidr: "fd07::/64", network_id: `+network.ID)
	b.Make(t, lab.Neutron+"/subnets", "ip_version: 4, cidr: 192.168.8.0/24, network_id: "+storage.ID)
	router := b.Make(t, lab.Neutron+"/routers", "external_gateway_info: {network_id: "+externalNetwork(t, b.Project)+"}")
	b.Do(t, http.MethodPut, lab.Neutron+"/routers/"+router.ID+"/add_router_interface", "subnet_id: "+subnet.ID, nil)
	vip := b.Make(t, lab.Neutron+"/ports",
		`name: my-vip, fixed_ips: [{ip_address: 192.168.7.7}, {ip_address: "fd07::7"}], network_id: `+network.ID)
	b.Do(t, http.MethodPut, lab.Neutron+"/ports/"+vip.ID+"/tags/mine", "", nil)
	var floating [2]lab.Thing
	for i := range floating {
		floating[i] = b.Make(t, lab.Neutron+"/floatingips", "floating_network_id: "+externalNetwork(t, b.Project))
	}
	leadsTo := func(ip string) string { return b.List(t, lab.Neutron+"/floatingips?floating_ip_address="+ip)[0].PortID }
	before := b.Listing(t)

	spec := "network: {filter: {name: mine}}, tags: [team=a b], ingressFloatingIP: " + floating[0].Floating
	ErrorContains(t, b.provide(t, spec, "apiVIPs: [192.168.9.5]"), "apiVIPs", "in no subnet")
	ErrorContains(t, b.provide(t, spec, "apiVIPs: [192.168.7.1]"), "apiVIPs", "has that address")
	options := `apiVIPs: [192.168.7.5, "fd07::5"], ingressVIPs: [192.168.7.7, "fd07::7"], apiFloatingIP: ` +
		floating[1].Floating
	for range 2 {
		Check(t, b.provide(t, spec, options))
	}
	same(t, "what is new", b.Census(t, before), map[string]int{"port": 1, "security group": 1})
	api := b.named(t, lab.Neutron+"/ports", "demo-api-port")
	same(t, "where the floating IPs lead", []string{leadsTo(floating[0].Floating), leadsTo(floating[1].Floating)},
		[]string{vip.ID, api.ID})
	Contains(t, fmt.Sprint(api.Tags), "team=a b", b.cluster.Made.Tag)
	Contains(t, fmt.Sprint(b.named(t, lab.Neutron+"/ports", "my-vip").Tags), "mine", b.cluster.Made.Tag+"-vip")
	Contains(t, fmt.Sprint(b.named(t, lab.Neutron+"/security-groups", "demo-worker").Rules),
		"{ingress IPv4 tcp 22 192.168.7.0/24}", "{ingress IPv6 tcp 22 fd07::/64}", "{ingress IPv6 tcp 443 }",
		"{ingress IPv6 ipv6-icmp 0 }", "{ingress IPv6  0 fd01::/48}", "{ingress IPv4 tcp 6443 }")

	servers := "imageName: own, availabilityZone: nova, additionalPorts: [{network: {id: " + storage.ID +
		"}, description: iscsi, portSecurityPolicy: Disabled}, {network: {filter: {name: storage}}, " +
		"allowedAddressPairs: [{ipAddress: 192.168.8.64/28}]}]"
	pool := b.pool(t, "a", servers, "serverGroupPolicy: soft-affinity, floatingIP: {sshFrom: [198.51.100.0/24]}")
	machines := b.machine(t, pool, "a-1", smallBoot(t))
	same(t, "machines, and the addresses of the first", []int{len(machines), len(machines[0].Addresses)}, []int{1, 4})
	same(t, "the user data", b.Servers(t)[0].UserData, Must(ignition.ForMachine(smallBoot(t).Pointer, "a-1", nil))(t))
	same(t, "the zone", b.Servers(t)[0].Zone, "nova")
	group := b.List(t, lab.Nova+"/os-server-groups")[0]
	same(t, "the server group", []any{group.Policy, len(group.Members)}, []any{"soft-affinity", 1})
	first := b.named(t, lab.Neutron+"/ports", "a-1-0")
	same(t, "its allowed addresses", ips(first.Pairs), "10.132.0.0/14 192.168.7.5 192.168.7.7 fd01::/48 fd07::5 fd07::7")
	same(t, "groups without port security", len(b.named(t, lab.Neutron+"/ports", "a-1-1").Groups), 0)
	same(t, "the third port's allowed addresses", ips(b.named(t, lab.Neutron+"/ports", "a-1-2").Pairs), "192.168.8.64/28")
	same(t, "where SSH leads", leadsTo(Must(pool.Sync(t.Context(), machines))(t)["a-1"]), first.ID)
	Contains(t, fmt.Sprint(b.named(t, lab.Neutron+"/security-groups", "demo-a-ssh").Rules),
		"{ingress IPv4 tcp 22 198.51.100.0/24}")
	same(t, "groups with SSH", len(b.named(t, lab.Neutron+"/ports", "a-1-0").Groups), 2)

	Check(t, b.provide(t, spec, options+", loadBalancer: UserManaged"))
	Must(b.pool(t, "a", servers, "serverGroupPolicy: soft-affinity").Sync(t.Context(), machines))(t)
	same(t, "what is left with the user's load balancer and no SSH", b.Census(t, before), map[string]int{
		"port":           3,
		"security group": 1,
		"server":         1,
		"server group":   1,
	})
	same(t, "the user's port", []any{b.named(t, lab.Neutron+"/ports", "my-vip").Tags, leadsTo(floating[0].Floating)},
		[]any{[]string{"mine"}, ""})
	same(t, "its allowed addresses", ips(b.named(t, lab.Neutron+"/ports", "a-1-0").Pairs), "10.132.0.0/14 fd01::/48")

	Check(t, b.provide(t, spec, options))
	// A service that ignores filters answers with everything.
	b.Front.Spoil(func(r *http.Request, pass func() *http.Response) *http.Response {
		r.URL.RawQuery = ""
		return pass()
	})
	Check(t, b.open(t).Destroy(t.Context()))
	b.RequireListing(t, before)
}

func TestOnlyItsOwnMachineDeletesAServer(t *testing.T) {
	b := newBench(t)
	b.Image(t, "own")
	storage := b.Make(t, lab.Neutron+"/networks", "name: storage")
	b.Make(t, lab.Neutron+"/subnets", "ip_version: 4, cidr: 192.168.8.0/24, network_id: "+storage.ID)
	Check(t, b.provide(t, "disableExternalNetwork: true", ""))
	before := b.Listing(t)

	// The first try leaves a port that the spec then ceases to ask for.
	b.Admin.Do(t, http.MethodPut, lab.Nova+"/os-quota-sets/"+b.ProjectID, "quota_set: {instances: 0}", nil)
	first := b.pool(t, "a", "imageName: own, additionalPorts: [{network: {id: "+storage.ID+"}}]", "")
	_, err := first.Create(t.Context(), "a-1", smallBoot(t))
	ErrorContains(t, err, "Quota exceeded")
	b.Admin.Do(t, http.MethodPut, lab.Nova+"/os-quota-sets/"+b.ProjectID, "quota_set: {instances: 10}", nil)
	pool := b.pool(t, "a", "imageName: own", "")
	id := b.machine(t, pool, "a-1", smallBoot(t))[0].ProviderID
	made := map[string]int{"server": 1, "port": 1, "server group": 1}
	same(t, "what is new", b.Census(t, before), made)

	Must(b.pool(t, "b", "imageName: own", "").Delete(t.Context(), "a-1", id))(t)
	Must(pool.Delete(t.Context(), "a-2", id))(t)
	Must(pool.Sync(t.Context(), nil))(t)
	ErrorContains(t, pool.Destroy(t.Context()), "a-1", "has no Machine")
	same(t, "what is left", b.Census(t, before), made)

	Eventually(t, func() error {
		if !Must(pool.Delete(t.Context(), "a-1", id))(t) {
			return errors.New("it is still there")
		}
		return nil
	})
	same(t, "what is left of the pool", b.Census(t, before), map[string]int{"server group": 1})
	Check(t, pool.Destroy(t.Context()))
	b.RequireListing(t, before)
}

func TestImagesOnTheUsersRouter(t *testing.T) {
	b := newBench(t)
	b.Make(t, lab.Neutron+"/routers", "name: mine, external_gateway_info: {network_id: "+externalNetwork(t, b.Project)+"}")
	b.cluster.Networks.Machines = []netip.Prefix{netip.MustParsePrefix("10.5.0.0/24"), netip.MustParsePrefix("fd05::/64")}
	before := b.Listing(t)
	for _, server := range []string{"192.0.2.1", "192.0.2.53"} {
		Check(t,
			b.provide(t,
				"router: {filter: {name: mine}}, managedSubnets: [{dnsNameservers: ["+server+
					"], allocationPools: [{start: 10.5.0.20, end: 10.5.0.30}]}]",
				""))
		same(t, "the name servers", b.named(t, lab.Neutron+"/subnets", "demo-10.5.0.0/24").Nameservers, []string{server})
	}
	same(t, "what is new", b.Census(t, before), map[string]int{"network": 1, "subnet": 2, "port": 2, "security group": 1})

	image, fetches := serveImage(t)
	pool := func(name, address, sum string) platform.Servers {
		return b.pool(t, name, "",
			fmt.Sprintf("serverGroupPolicy: none, imageProperties: {hw_disk_bus: scsi}, image: {url: %q, sha256: %q}",
				address, sum))
	}
	prepare := func(pool platform.Servers) error { return pool.Prepare(t.Context(), func(string) {}) }
	err := prepare(pool("a", image.URL, strings.Repeat("0", 64)))
	ErrorContains(t, err, "its SHA-256 is "+image.SHA256)
	if strings.Contains(err.Error(), "hidden") {
		t.Errorf("the URL's query was told: %v", err)
	}
	ErrorContains(t, prepare(pool("a", strings.Replace(image.URL, "disk", "page", 1), image.SHA256)),
		"neither qcow2 nor a raw disk")
	same(t, "images after that", len(b.List(t, lab.Glance+"/images")), 0)

	fetches.Store(0)
	var both errgroup.Group
	for _, name := range []string{"a", "b"} {
		servers := pool(name, image.URL, image.SHA256)
		both.Go(func() error { return prepare(servers) })
	}
	Check(t, both.Wait())
	Check(t, pool("a", image.URL, image.SHA256).Destroy(t.Context()))
	left := b.List(t, lab.Glance+"/images")
	same(t, "fetches, and the image that one pool still uses",
		[]any{fetches.Load(), len(left), left[0].DiskFormat, left[0].DiskBus}, []any{int32(1), 1, "qcow2", "scsi"})
	Check(t, pool("b", image.URL, image.SHA256).Destroy(t.Context()))
	same(t, "images after both pools", len(b.List(t, lab.Glance+"/images")), 0)
	Check(t, b.open(t).Destroy(t.Context()))
	b.RequireListing(t, before)
}

// largeBoot has user data that passes Nova's limit.
func largeBoot(t *testing.T) platform.Boot {
	boot := platform.Boot{Proxy: ignition.Proxy{HTTPS: "http://proxy.invalid:3128", Except: []string{lab.Host}}}
	for i := range 3000 {
		boot.Proxy.Except = append(boot.Proxy.Except, fmt.Sprintf("host-%d.example.com", i))
	}
	boot.Pointer = Must(ignition.UserData(ignition.Cluster{
		Ignition: lab.Host + ":1", ServingCA: []byte("a CA"), Proxy: boot.Proxy,
	}, "clusters/a", "hash", "token"))(t)
	return boot
}

func TestTheShimsTokenFetchesOneImage(t *testing.T) {
	b := newBench(t)
	other := b.Image(t, "own")
	credential := b.Make(t, lab.Keystone+"/users/"+b.ID+"/application_credentials", "name: mine")
	before := b.Listing(t)
	Check(t, b.provide(t, "disableExternalNetwork: true", ""))
	pool := b.pool(t, "a", "imageName: own", "")
	machines := b.machine(t, pool, "a-1", largeBoot(t))
	shim := b.Servers(t)[0].UserData
	fetch := func(change func(*http.Request)) (int, string) {
		return FetchPayload(t, string(shim), func(r *http.Request, _ *tls.Config) { change(r) })
	}
	_, stored := fetch(func(*http.Request) {})
	Contains(t, stored, "host-2999.example.com", ignition.PayloadPath)
	for _, path := range []string{"/v2/images", "/v2/images/" + other + "/file"} {
		status, _ := fetch(func(r *http.Request) { r.URL.Path = path })
		same(t, path, status, http.StatusUnauthorized)
	}
	status, _ := fetch(func(r *http.Request) { r.URL = Must(url.Parse(lab.Neutron + "/networks"))(t) })
	same(t, "Neutron", status, http.StatusUnauthorized)
	status, _ = fetch(func(r *http.Request) {
		r.Method = http.MethodDelete
		r.URL.Path = strings.TrimSuffix(r.URL.Path, "/file")
	})
	same(t, "deleting the image", status, http.StatusUnauthorized)

	// A restricted application credential does all else, but cannot make another.
	b.cluster.Credentials[clouds.File] = fmt.Appendf(nil,
		"clouds: {lab: {auth_type: v3applicationcredential, auth: {auth_url: %q, application_credential_id: %s, "+
			"application_credential_secret: %s}}}",
		b.Front.Keystone, credential.ID, credential.Secret)
	Must(pool.Sync(t.Context(), nil))(t)
	same(t, "images while the server may yet fetch its own", len(b.List(t, lab.Glance+"/images")), 2)
	machines[0].Joined = true
	Must(pool.Sync(t.Context(), machines))(t)
	same(t, "images once it has joined", len(b.List(t, lab.Glance+"/images")), 1)
	_, err := b.pool(t, "a", "imageName: own", "").Create(t.Context(), "a-2", largeBoot(t))
	ErrorContains(t, err, "--unrestricted")
	Check(t, b.open(t).Destroy(t.Context()))
	b.RequireListing(t, before)

	stranger := cloud.NewProject(t)
	b.cluster.Credentials = clouds.Files{clouds.File: []byte(stranger.CloudsYAML()), clouds.CAKey: stranger.Front.CA}
	_, err = b.platform.Open(t.Context(), b.cluster)
	ErrorContains(t, err, "the cluster lies in "+b.ProjectID)
}

func TestPowerVC(t *testing.T) {
	b := newBench(t)
	b.Image(t, "own")
	before := b.Listing(t)
	b.Front.Spoil(func(r *http.Request, pass func() *http.Response) *http.Response {
		call := callOf(r)
		if strings.Contains(call, "security-group") || strings.Contains(call, "/images") && r.Method != http.MethodGet {
			t.Errorf("PowerVC was sent %s", call)
		}
		return pass()
	})
	Check(t, b.provide(t, "", "variant: PowerVC"))
	ErrorContains(t, b.pool(t, "a", "", "ignition: Glance").Prepare(t.Context(), func(string) {}),
		"uploads no image to PowerVC", "stores nothing in PowerVC's Glance")
	pool := b.pool(t, "a", "imageName: own", "")
	_, err := pool.Create(t.Context(), "a-1", largeBoot(t))
	ErrorContains(t, err, "Nova takes 49149")
	Must(pool.Sync(t.Context(), b.machine(t, pool, "a-1", smallBoot(t))))(t)
	same(t, "the config drive", b.Servers(t)[0].ConfigDrive, "True")
	Check(t, b.open(t).Destroy(t.Context()))
	b.RequireListing(t, before)
}
