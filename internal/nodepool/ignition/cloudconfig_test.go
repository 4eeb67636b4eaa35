package ignition

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/hangar-project/hangar/test/framework"
)

func TestCloudConfigKeepsTheTokenInPrivateFiles(t *testing.T) {
	cluster := Cluster{Ignition: "192.0.2.1:8443", ServingCA: []byte("the CA")}
	userData := framework.Must(UserData(cluster, "clusters/a", "hash", "a token"))(t)
	bearer := *framework.Must(Parse(userData))(t).Ignition.Config.Merge[0].HTTPHeaders[0].Value
	text := framework.Must(CloudConfig(userData))(t)
	var config cloudConfig
	framework.Check(t, yaml.UnmarshalStrict(text, &config))
	files := map[string]string{}
	for _, file := range config.Files {
		if file.Permissions != "0600" || !strings.HasPrefix(file.Path, "/run/") {
			t.Errorf("%s, with mode %s, outlasts a reboot or is not private", file.Path, file.Permissions)
		}
		files[strings.TrimPrefix(file.Path, joinDir+"/")] = string(file.Content)
	}
	framework.Contains(t, files["curlrc"], `url = "https://192.0.2.1:8443/programs/agent"`, bearer)
	framework.Contains(t, files["ca.crt"], "the CA")
	if !bytes.HasPrefix(text, []byte("#cloud-config\n")) || files["user-data.ign"] != string(userData) ||
		strings.Contains(files["join"]+fmt.Sprint(config.Commands), bearer) {
		t.Errorf("it lacks its header or the user data, or has the token in a command:\n%s", text)
	}

	_, err := CloudConfig([]byte(`{"ignition": {"version": "3.2.0"}}`))
	framework.ErrorContains(t, err, "points at no ignition server")
}
