package clouds_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/gophercloud/gophercloud/v2"

	"github.com/hangar-project/hangar/internal/platform/openstack/clouds"
	. "github.com/hangar-project/hangar/test/framework"
)

const sample = `clouds:
  work:
    profile: acme
    cacert: ca.pem
    floating_ip_source: neutron
    identity_api_version: 3
    auth: &auth
      username: ada
      project_name: "0123"
      user_domain_name: Users
  robot:
    auth_type: v3applicationcredential
    regions: [{name: north}, south]
    interface: internalURL
    auth: {auth_url: "https://keystone.example.com/v3", application_credential_id: 1e5, application_credential_secret: 0x1F}
`

func TestFilesAsPeopleHaveThem(t *testing.T) {
	ca, _ := Certificate(t, "", "keystone.example.com")
	for form, text := range AsPeopleSaveIt(t, sample) {
		if strings.Contains(form, "JSON") || strings.Contains(form, "kubectl") || form == "empty documents" {
			continue // those are forms of Kubernetes' objects
		}
		dir := t.TempDir()
		for name, content := range map[string]string{
			"clouds.yml":      text,
			"ca.pem":          string(ca),
			clouds.SecureFile: "clouds: {work: {auth: {password: 'p#ss: yes'}}}",
			clouds.PublicFile: "public-clouds: {acme: {region_name: east, auth: {auth_url: 'https://acme.example.com:5000'}}}",
		} {
			Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		t.Chdir(dir)
		t.Setenv("OS_CLOUD", "work")
		found, _, err := clouds.Find("", "", "")
		Check(t, err)
		files := Must(found.Secret("openstack"))(t)
		stored := Must(files.Cloud("openstack"))(t)
		want := gophercloud.AuthOptions{
			IdentityEndpoint: "https://acme.example.com:5000",
			Username:         "ada",
			Password:         "p#ss: yes",
			DomainName:       "Users",
			AllowReauth:      true,
			Scope:            &gophercloud.AuthScope{ProjectName: "0123", DomainName: "Users"},
		}
		diff := gocmp.Diff([]any{
			want, "east", ca, []string{"floating_ip_source"},
		}, []any{stored.SignIn(), stored.Endpoints().Region, stored.CA, found.Ignored()})
		if diff != "" {
			t.Errorf("%s: %s", form, diff)
		} else if bytes.Contains(files[clouds.File], []byte("0x1F")) {
			t.Errorf("another cloud's secret is in %s", files[clouds.File])
		}
	}
}

func TestWhatOpenStacksClientTakes(t *testing.T) {
	const user = "username: ada, password: p, project_id: x"
	const auth = "auth: {auth_url: 'https://k.invalid', " + user + "}"
	type result struct {
		URL, Region string
		Insecure    bool
	}
	plain := result{URL: "https://k.invalid"}
	for name, tc := range map[string]struct {
		entry string
		want  result
	}{
		"a quoted verify":            {`verify: "false", ` + auth, result{URL: plain.URL, Insecure: true}},
		"a quoted verify that is on": {`verify: "True", ` + auth, plain},
		"an empty verify is on":      {`verify: null, ` + auth, plain},
		"a quoted insecure":          {`insecure: "True", ` + auth, result{URL: plain.URL, Insecure: true}},
		"the last of two keys":       {"region_name: a, region_name: b, " + auth, result{URL: plain.URL, Region: "b"}},
		"dashes in keys": {
			"region-name: a, auth: {auth-url: 'https://k.invalid', " + user + "}", result{URL: plain.URL, Region: "a"},
		},
		"auth's keys beside it":    {"auth_url: 'https://k.invalid', " + user, plain},
		"auth wins over those":     {"auth_url: 'https://other.invalid', " + auth, plain},
		"a profile is not needed":  {"profile: acme, " + auth, plain},
		"the first of two regions": {"region_name: 'a,b', " + auth, result{URL: plain.URL, Region: "a"}},
		"the region in the URL": {
			"regions: [k, l], auth: {auth_url: 'https://{region_name}.invalid', " + user + "}",
			result{URL: plain.URL, Region: "k"},
		},
		"a region's own values": {
			"regions: [{name: a, values: {auth: {auth_url: 'https://a.invalid'}}}], " + auth,
			result{URL: "https://a.invalid", Region: "a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := Must(clouds.Files{clouds.File: []byte("clouds: {my-cloud: {" + tc.entry + "}}")}.Cloud("my-cloud"))(t)
			stored := Must(Must(cloud.Secret("a"))(t).Cloud("a"))(t)
			got := result{stored.SignIn().IdentityEndpoint, stored.Endpoints().Region, stored.TLS().InsecureSkipVerify}
			if got != tc.want || len(cloud.Ignored()) > 0 {
				t.Errorf("got %+v, ignoring %q; want %+v", got, cloud.Ignored(), tc.want)
			}
		})
	}
}

func TestAnApplicationCredentialStaysText(t *testing.T) {
	cloud := Must(clouds.Files{clouds.File: []byte(sample)}.Cloud("robot"))(t)
	cloud = Must(Must(cloud.Secret("a"))(t).Cloud("a"))(t)
	Contains(t,
		fmt.Sprint(cloud.SignIn().ApplicationCredentialID, " ", cloud.SignIn().ApplicationCredentialSecret, " ",
			cloud.Endpoints().Region, " ", cloud.Endpoints().Availability),
		"1e5 0x1F north internal")
}

func TestEachFaultSaysWhatToDoAndQuotesNoValue(t *testing.T) {
	const url = "auth_url: 'https://k.example.com', "
	for text, want := range map[string]string{
		"clouds:\n\ta: hunter2":          "line 2 is indented with a tab",
		"export OS_PASSWORD=hunter2":     "is malformed",
		"clouds: {a: {auth: hunter2}}":   "malformed at line 1",
		"clouds: {a: {verify: hunter2}}": "line 1: the value is neither true nor false",
		"clouds: {a: {profile: acme}}":   `the profile "acme", which is in no clouds-public.yaml`,
		"clouds: {a: &a {auth: *a}}":     "auth_url",
		"clouds: {b: {}, c: {}}":         "name one of: b, c",
		"clouds: {a: {auth: {auth_url: 'https://ada:hunter2@k.example.com'}}}":     "auth_url",
		"clouds: {a: {auth: {" + url + "username: ada}}}":                          "secure.yaml",
		"clouds: {a: {auth: {" + url + "username: ada, password: hunter2}}}":       "names no project",
		"clouds: {a: {auth_type: token, auth: {" + url + "token: hunter2}}}":       "cannot renew",
		"clouds: {a: {auth: {" + url + "application_credential_secret: hunter2}}}": "half of its application credential",
	} {
		_, err := clouds.Files{clouds.File: []byte(text)}.Cloud("a")
		ErrorContains(t, err, want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
