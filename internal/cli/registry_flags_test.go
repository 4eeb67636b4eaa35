package cli

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hangar-project/hangar/test/framework"
)

func TestOnlyCommandsThatActForTheirUserSendThatUsersLogins(t *testing.T) {
	var sent atomic.Value
	host := framework.StartQuickRegistry(t, func(w http.ResponseWriter, r *http.Request) bool {
		if user, _, ok := r.BasicAuth(); ok {
			sent.Store(user)
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	for _, variable := range []string{"HOME", "HANGAR_HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "DOCKER_CONFIG"} {
		t.Setenv(variable, t.TempDir())
	}
	login := func(key, user string) string {
		return framework.WriteFile(t, "auth.json", framework.PullSecret(key, user, "example"))
	}
	t.Setenv("REGISTRY_AUTH_FILE", login(host, "own"))
	image := host + "/release:1"
	cluster := "{apiVersion: hypershift.openshift.io/v1beta1, kind: HostedCluster, metadata: {name: a}, spec: {release: {image: '" + image + "'}}}"
	for name, tc := range map[string]struct {
		args []string
		want string
	}{
		"release info does":             {[]string{"release", "info", image}, "own"},
		"release mirror does":           {[]string{"release", "mirror", "--from", image, "--to", "oci:" + t.TempDir()}, "own"},
		"catalog render does":           {[]string{"catalog", "render", image}, "own"},
		"--pull-secret wins":            {[]string{"release", "info", image, "-a", login(host, "given")}, "given"},
		"even if it has no entry":       {[]string{"release", "info", image, "-a", login("other.invalid", "given")}, ""},
		"check speaks for the operator": {[]string{"check", "-f", "-"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			sent.Store("")
			var out strings.Builder
			Run(t.Context(), tc.args, strings.NewReader(cluster), &out, &out)
			framework.Contains(t, out.String(), "answered 401")
			if got := sent.Load(); got != tc.want {
				t.Errorf("it signed in as %q, want %q", got, tc.want)
			}
		})
	}
}
