package lab

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/gophercloud/gophercloud/v2"
	services "github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"sigs.k8s.io/yaml"

	. "github.com/hangar-project/hangar/test/framework"
	. "github.com/hangar-project/hangar/test/system"
)

//go:embed openstack-lab.sh
var cloudScript string

// The lab's services listen on loopback, at this port and the next four.
const cloudPort = 15000

// The addresses of the lab's OpenStack, which only tests reach.
const (
	Keystone = "http://127.0.0.1:15000/v3"
	Glance   = "http://127.0.0.1:15001/v2"
	Neutron  = "http://127.0.0.1:15002/v2.0"
	Nova     = "http://127.0.0.1:15004/v2.1"

	// Flavor has two cores.
	Flavor = "lab.small"
)

// A Cloud is a real OpenStack that is started when the first test asks for a project. It ends with the lab.
type Cloud struct{ start func() error }

// NewCloud is for TestMain. With HANGAR_TEST_CLOUD_IS_UP set, it takes one that is running.
func NewCloud(suite *Suite) *Cloud {
	return &Cloud{sync.OnceValue(func() error {
		if os.Getenv("HANGAR_TEST_CLOUD_IS_UP") != "" {
			return nil
		}
		if out, err := exec.CommandContext(context.Background(), "bash", "-c", cloudScript, "openstack-lab.sh", "up",
			filepath.Join(suite.Dir, "openstack")).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	})}
}

// A User calls OpenStack's APIs as they are, apart from the code under test.
type User struct {
	ID       string
	provider *gophercloud.ProviderClient
}

func signIn(t testing.TB, name, password string) User {
	t.Helper()
	provider := Must(services.AuthenticatedClient(t.Context(), gophercloud.AuthOptions{
		IdentityEndpoint: Keystone,
		Username:         name,
		Password:         password,
		DomainID:         "default",
		AllowReauth:      true,
		Scope:            &gophercloud.AuthScope{ProjectName: name, DomainID: "default"},
	}))(t)
	result, _ := provider.GetAuthResult().(tokens.CreateResult)
	return User{Must(result.ExtractUser())(t).ID, provider}
}

// Do sends some YAML, or nothing for "", as JSON. It reads the answer into a value, which may be nil.
func (u User) Do(t testing.TB, method, address, body string, into any) {
	t.Helper()
	options := &gophercloud.RequestOpts{
		JSONResponse: into,
		OkCodes:      []int{200, 201, 202, 204},
		MoreHeaders:  map[string]string{"X-OpenStack-Nova-API-Version": "2.64"},
	}
	if strings.HasSuffix(address, "/file") {
		options.RawBody = strings.NewReader(body)
		options.MoreHeaders["Content-Type"] = "application/octet-stream"
	} else if body != "" {
		options.JSONBody = json.RawMessage(Must(yaml.YAMLToJSON([]byte(body)))(t))
	}
	Check(t, Must(u.provider.Request(context.Background(), method, address, options))(t).Body.Close()) //nolint:bodyclose // it is
}

// A Thing has the fields of any resource that tests look at.
type Thing struct {
	ID, Name, Status, Description, Secret, Policy, CIDR string
	Tags, Members                                       []string
	MTU                                                 int
	Metadata                                            map[string]string
	Addresses                                           map[string][]struct{ Addr string }

	UserData    []byte    `json:"OS-EXT-SRV-ATTR:user_data"`
	Zone        string    `json:"OS-EXT-AZ:availability_zone"`
	ConfigDrive string    `json:"config_drive"`
	DiskFormat  string    `json:"disk_format"`
	DiskBus     string    `json:"hw_disk_bus"`
	NetworkID   string    `json:"network_id"`
	PortID      string    `json:"port_id"`
	VNICType    string    `json:"binding:vnic_type"`
	Floating    string    `json:"floating_ip_address"`
	Nameservers []string  `json:"dns_nameservers"`
	Groups      []any     `json:"security_groups"`
	FixedIPs    []Address `json:"fixed_ips"`
	Pairs       []Address `json:"allowed_address_pairs"`
	Rules       []struct {
		Direction, Ethertype, Protocol string
		Port                           int    `json:"port_range_min"`
		From                           string `json:"remote_ip_prefix"`
	} `json:"security_group_rules"`
}

// An Address is one of a port's.
type Address struct {
	IP string `json:"ip_address"`
}

// Make creates a resource in a collection, whose name says what wraps its fields.
func (u User) Make(t testing.TB, collection, fields string) Thing {
	t.Helper()
	kind := strings.ReplaceAll(strings.TrimSuffix(path.Base(collection), "s"), "-", "_")
	answer := map[string]Thing{}
	u.Do(t, http.MethodPost, collection, fmt.Sprintf("{%s: {%s}}", kind, fields), &answer)
	return answer[kind]
}

func (u User) raw(t testing.TB, collection string) (items []json.RawMessage) {
	t.Helper()
	var answer map[string]json.RawMessage
	u.Do(t, http.MethodGet, collection, "", &answer)
	for key, value := range answer {
		if value[0] == '[' && !strings.HasSuffix(key, "links") {
			Check(t, json.Unmarshal(value, &items))
		}
	}
	return items
}

// List reads a collection.
func (u User) List(t testing.TB, collection string) (things []Thing) {
	t.Helper()
	for _, item := range u.raw(t, collection) {
		things = append(things, Thing{})
		Check(t, json.Unmarshal(item, &things[len(things)-1]))
	}
	return things
}

// A Project is new and empty. Its user is a plain member.
type Project struct {
	User
	Name, ProjectID, Password string
	Admin                     User
	// Front is how the code under test reaches the cloud.
	Front *Front
}

// NewProject starts the cloud if need be.
func (c *Cloud) NewProject(t testing.TB) *Project {
	t.Helper()
	Require(t)
	if err := c.start(); err != nil && strings.Contains(err.Error(), "install' first") {
		Missing(t, "OpenStack, which `make lab` installs,")
	}
	Check(t, c.start())
	p := &Project{
		Name:     "project-" + rand.Text()[:8],
		Password: "pass:" + rand.Text(),
		Admin:    signIn(t, "admin", "throw-away"),
		Front:    startFront(t),
	}
	p.ProjectID = p.Admin.Make(t, Keystone+"/projects", "name: "+p.Name).ID
	user := p.Admin.Make(t, Keystone+"/users", fmt.Sprintf("name: %s, password: %q", p.Name, p.Password))
	p.Admin.Do(t, http.MethodPut,
		fmt.Sprintf("%s/projects/%s/users/%s/roles/%s",
			Keystone, p.ProjectID, user.ID, p.Admin.List(t, Keystone+"/roles?name=member")[0].ID),
		"", nil)
	p.User = signIn(t, p.Name, p.Password)
	return p
}

// CloudsYAML has the project as the cloud "lab".
func (p *Project) CloudsYAML() string {
	return fmt.Sprintf("clouds:\n"+
		"  lab:\n"+
		"    region_name: RegionOne\n"+
		"    auth:\n"+
		"      auth_url: %s\n"+
		"      username: %[2]s\n      password: %q\n      project_name: %[2]s\n      user_domain_name: Default\n",
		p.Front.Keystone, p.Name, p.Password)
}

// Image uploads one that boots nothing.
func (p *Project) Image(t testing.TB, name string) string {
	t.Helper()
	var image Thing
	p.Do(t, http.MethodPost, Glance+"/images", "{disk_format: qcow2, container_format: bare, name: "+name+"}", &image)
	p.Do(t, http.MethodPut, Glance+"/images/"+image.ID+"/file", "a disk", nil)
	return image.ID
}

// Servers have their user data, which only an administrator can read back.
func (p *Project) Servers(t testing.TB) []Thing {
	t.Helper()
	return p.Admin.List(t, Nova+"/servers/detail?all_tenants=1&project_id="+p.ProjectID)
}

// Listing has all that the project holds, by kind and ID, with every field but the count and time of its changes.
func (p *Project) Listing(t testing.TB) map[string]map[string]any {
	t.Helper()
	listing := map[string]map[string]any{}
	own := "?project_id=" + p.ProjectID
	for kind, collection := range map[string]string{
		"server":                 Nova + "/servers/detail",
		"server group":           Nova + "/os-server-groups",
		"image":                  Glance + "/images",
		"network":                Neutron + "/networks" + own,
		"subnet":                 Neutron + "/subnets" + own,
		"router":                 Neutron + "/routers",
		"port":                   Neutron + "/ports",
		"security group":         Neutron + "/security-groups",
		"floating IP":            Neutron + "/floatingips",
		"application credential": Keystone + "/users/" + p.ID + "/application_credentials",
		"access rule":            Keystone + "/users/" + p.ID + "/access_rules",
	} {
		for _, item := range p.raw(t, collection) {
			var fields map[string]any
			Check(t, json.Unmarshal(item, &fields))
			delete(fields, "updated_at")
			delete(fields, "revision_number")
			listing[fmt.Sprint(kind, " ", fields["id"])] = fields
		}
	}
	return listing
}

// RequireListing fails unless the project is as it was.
func (p *Project) RequireListing(t testing.TB, before map[string]map[string]any) {
	t.Helper()
	anyOrder := cmpopts.SortSlices(func(a, b any) bool { return fmt.Sprint(a) < fmt.Sprint(b) })
	if diff := gocmp.Diff(before, p.Listing(t), anyOrder); diff != "" {
		t.Errorf("the project was (-) and is (+):\n%s", diff)
	}
}

// Census counts what is new in the project, by kind.
func (p *Project) Census(t testing.TB, before map[string]map[string]any) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for key := range p.Listing(t) {
		if before[key] == nil {
			counts[key[:strings.LastIndex(key, " ")]]++
		}
	}
	return counts
}
