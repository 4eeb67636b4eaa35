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

	"github.com/hangar-project/hangar/internal/clouds"
	. "github.com/hangar-project/hangar/internal/testenv"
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
			"clouds.yml": text, "ca.pem": string(ca), clouds.SecureFile: "clouds: {work: {auth: {password: 'p#ss: yes'}}}",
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
			IdentityEndpoint: "https://acme.example.com:5000", Username: "ada", Password: "p#ss: yes", DomainName: "Users", AllowReauth: true,
			Scope: &gophercloud.AuthScope{ProjectName: "0123", DomainName: "Users"},
		}
		if diff := gocmp.Diff([]any{want, "east", ca, []string{"floating_ip_source"}}, []any{stored.SignIn(), stored.Endpoints().Region, stored.CA, found.Ignored()}); diff != "" {
			t.Errorf("%s: %s", form, diff)
		} else if bytes.Contains(files[clouds.File], []byte("0x1F")) {
			t.Errorf("another cloud's secret is in %s", files[clouds.File])
		}
	}
}

func TestAnApplicationCredentialStaysText(t *testing.T) {
	cloud := Must(clouds.Files{clouds.File: []byte(sample)}.Cloud("robot"))(t)
	cloud = Must(Must(cloud.Secret("a"))(t).Cloud("a"))(t)
	Contains(t, fmt.Sprint(cloud.SignIn().ApplicationCredentialID, " ", cloud.SignIn().ApplicationCredentialSecret, " ", cloud.Endpoints().Region, " ", cloud.Endpoints().Availability), "1e5 0x1F north internal")
}

func TestEachFaultSaysWhatToDoAndQuotesNoValue(t *testing.T) {
	const url = "auth_url: 'https://k.example.com', "
	for text, want := range map[string]string{
		"clouds:\n\ta: hunter2":        "line 2 is indented with a tab",
		"export OS_PASSWORD=hunter2":   "is malformed",
		"clouds: {a: {auth: hunter2}}": "malformed at line 1",
		"clouds: {b: {}, c: {}}":       "name one of: b, c",
		"clouds: {a: {auth: {auth_url: 'https://ada:hunter2@k.example.com'}}}":     "auth_url",
		"clouds: {a: {auth: {" + url + "username: ada}}}":                          "secure.yaml",
		"clouds: {a: {auth: {" + url + "username: ada, password: hunter2}}}":       "names no project",
		"clouds: {a: {auth_type: token, auth: {" + url + "token: hunter2}}}":       "cannot renew",
		"clouds: {a: {auth: {" + url + "application_credential_secret: hunter2}}}": "half of its application credential",
	} {
		_, err := clouds.Files{clouds.File: []byte(text)}.Cloud("a")
		if ErrorContains(t, err, want); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}
