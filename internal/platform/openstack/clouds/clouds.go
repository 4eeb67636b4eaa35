// Package clouds reads OpenStack's clouds.yaml. It is as lenient as OpenStack's own client, and no error of
// it quotes a credential.
package clouds

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	osclouds "github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/lib/userfile"
)

// The keys of a Secret with credentials. They are also the names of the files.
const (
	File       = "clouds.yaml"
	SecureFile = "secure.yaml"
	PublicFile = "clouds-public.yaml"
	CAKey      = "cacert"
)

// Files are the contents of those, by key.
type Files map[string][]byte

// A Cloud is one entry, with all that the three files say of it.
type Cloud struct {
	Auth      Auth     `yaml:"auth"`
	AuthType  string   `yaml:"auth_type,omitempty"`
	Region    string   `yaml:"region_name,omitempty"`
	Regions   []Region `yaml:"regions,omitempty"`
	Interface string   `yaml:"interface,omitempty"`
	// EndpointType, Vendor and Insecure are other words for Interface, Profile and the opposite of Verify.
	EndpointType string   `yaml:"endpoint_type,omitempty"`
	Profile      string   `yaml:"profile,omitempty"`
	Vendor       string   `yaml:"cloud,omitempty"`
	Verify       *boolean `yaml:"verify,omitempty"`
	Insecure     boolean  `yaml:"insecure,omitempty"`
	CAPath       string   `yaml:"cacert,omitempty"`
	ClientCert   string   `yaml:"cert,omitempty"`
	// Beside has the keys of auth that stand beside it. They count where auth lacks them, and are moved there.
	Beside Auth `yaml:",inline" json:"-"`
	// Other has the settings that Hangar does not act on.
	Other map[string]yamlv3.Node `yaml:",inline" json:"-"`

	// CA is the content of the key cacert. No path in a Secret is ever opened.
	CA []byte `yaml:"-"`
	// MissingProfile is the cloud's profile, if no file has that.
	MissingProfile string `yaml:"-" json:"-"`
}

// Auth is how to sign in.
type Auth struct {
	osclouds.AuthInfo `yaml:",inline"`
	// These are older words for the project.
	TenantName string `yaml:"tenant_name,omitempty"`
	TenantID   string `yaml:"tenant_id,omitempty"`
}

type document struct {
	Clouds map[string]yamlv3.Node `yaml:"clouds"`
	Public map[string]yamlv3.Node `yaml:"public-clouds,omitempty"`
}

var lineNumber = regexp.MustCompile(`line \d+`)

func malformed(file string, err error) error {
	if errors.Is(err, errNoBoolean) {
		return fmt.Errorf("%s: %w\n  write true or false; the file of a CA belongs in cacert", file, err)
	}
	return fmt.Errorf("%s is malformed%s\n  it is YAML with a key clouds, and below that each cloud with its auth",
		file, strings.TrimSuffix(" at "+lineNumber.FindString(err.Error()), " at "))
}

func (f Files) document(file string) (d document, err error) {
	text, err := userfile.Text(f[file])
	if err != nil {
		return d, fmt.Errorf("%s: %w", file, err)
	}
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(text, &root); err != nil {
		if fix := userfile.PasteError(text); fix != "" {
			return d, fmt.Errorf("%s is malformed\n  %s", file, fix)
		}
		return d, malformed(file, err)
	}
	eachMapping(&root, keepLastKeys)
	if err := root.Decode(&d); err != nil {
		return d, malformed(file, err)
	}
	return d, nil
}

// Names lists the clouds.
func (f Files) Names() ([]string, error) {
	if _, ok := f[File]; !ok {
		return nil, fmt.Errorf("has no key %q, only [%s]\n  add that key", File, strings.Join(slices.Sorted(maps.Keys(f)), " "))
	}
	var names []string
	for _, file := range []string{File, SecureFile} {
		d, err := f.document(file)
		if err != nil {
			return nil, err
		}
		names = slices.AppendSeq(names, maps.Keys(d.Clouds))
	}
	if len(names) == 0 {
		return nil, malformed(File, errors.New("empty"))
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Cloud returns one that Hangar can sign in to. secure.yaml wins over clouds.yaml, and that over the cloud's profile.
func (f Files) Cloud(name string) (Cloud, error) { return f.cloud(name, "") }

// cloud takes the default region for a cloud that has no region_name.
func (f Files) cloud(name, defaultRegion string) (Cloud, error) {
	names, err := f.Names()
	if err != nil {
		return Cloud{}, err
	}
	if !slices.Contains(names, name) {
		return Cloud{}, fmt.Errorf("%s has no cloud %q\n  name one of: %s", File, name, strings.Join(names, ", "))
	}
	c, err := f.merge(name, "")
	if profile := cmp.Or(c.Profile, c.Vendor); err == nil && profile != "" {
		c, err = f.merge(name, profile)
	}
	if err != nil {
		return c, err
	}
	if err := c.enterRegion(defaultRegion); err != nil {
		return c, malformed(File, err)
	}
	c.CA = f[CAKey]
	if len(c.CA) > 0 {
		if err := pki.CheckCertificates(c.CA); err != nil {
			return c, fmt.Errorf("%s: %w", CAKey, err)
		}
	}
	if c.MissingProfile != "" && c.Auth.AuthURL == "" {
		return c, fmt.Errorf("the cloud %q takes its auth_url from the profile %.100q, which is in no %s\n"+
			"  put the profile under public-clouds in a %[3]s beside %s, "+
			"or set auth.auth_url: Hangar has no profiles built in, and fetches none",
			name, c.MissingProfile, PublicFile, File)
	}
	if err := c.check(); err != nil {
		return c, fmt.Errorf("the cloud %q %w", name, err)
	}
	return c, nil
}

func (f Files) merge(name, profile string) (c Cloud, err error) {
	for _, file := range []string{PublicFile, File, SecureFile} {
		d, err := f.document(file)
		if err != nil {
			return c, err
		}
		entry, found := d.Clouds[name]
		if file == PublicFile {
			entry, found = d.Public[profile]
		}
		if !found && file == PublicFile {
			c.MissingProfile = profile
		}
		if !found {
			continue
		}
		if err := c.overlay(&entry); err != nil {
			return c, malformed(file, err)
		}
	}
	return c, nil
}

func (c Cloud) byCredential() bool {
	return strings.HasSuffix(c.AuthType, "applicationcredential") ||
		c.AuthType == "" && c.Auth.ApplicationCredentialSecret != ""
}

func (c Cloud) check() error {
	a, secure := c.Auth, ", there or in "+SecureFile
	switch address, err := url.Parse(a.AuthURL); {
	case err != nil || address.Host == "" || address.User != nil || address.Scheme != "https" && address.Scheme != "http":
		return errors.New("has no auth.auth_url that is a plain http or https URL\n" +
			"  write it as in https://keystone.example.com:5000/v3")
	case !slices.Contains([]string{"", "password", "v3password", "v3applicationcredential"}, c.AuthType):
		return errors.New("has an auth_type that Hangar cannot renew by itself\n" +
			"  use a password or an application credential: `openstack application credential create hangar`")
	case c.ClientCert != "":
		return errors.New("has a client certificate, which Hangar cannot show\n  use an endpoint that asks for none")
	case c.byCredential() && (a.ApplicationCredentialSecret == "" ||
		a.ApplicationCredentialID+a.ApplicationCredentialName == ""):
		return errors.New("lacks half of its application credential\n" +
			"  set auth.application_credential_id and auth.application_credential_secret" + secure)
	case c.byCredential():
	case a.Username+a.UserID == "" || a.Password == "":
		return errors.New("lacks a user or a password\n  set auth.username and auth.password" + secure)
	case a.ProjectID+a.ProjectName+a.TenantID+a.TenantName+a.TrustID == "":
		return errors.New("names no project\n  set auth.project_id, or auth.project_name")
	}
	return nil
}

// Ignored names the settings that Hangar does not act on, apart from the versions of APIs.
func (c Cloud) Ignored() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Other)), func(key string) bool {
		return strings.HasSuffix(key, "_api_version")
	})
}

// Secret has this cloud alone, under a name, so that no other cloud's credentials travel with it.
func (c Cloud) Secret(name string) (Files, error) {
	c.Other = nil
	c.Profile = ""
	c.Vendor = ""
	c.CAPath = ""
	c.Region, c.Regions = c.Endpoints().Region, nil
	text, err := yamlv3.Marshal(struct{ Clouds map[string]Cloud }{map[string]Cloud{name: c}})
	files := Files{File: text}
	if len(c.CA) > 0 {
		files[CAKey] = c.CA
	}
	return files, err
}
