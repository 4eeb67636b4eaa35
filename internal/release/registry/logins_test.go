package registry_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/hangar-project/hangar/internal/release/registry"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestLogins(t *testing.T) {
	var locked atomic.Bool
	host := StartQuickRegistry(t, func(w http.ResponseWriter, r *http.Request) bool {
		if _, password, _ := r.BasicAuth(); !locked.Load() || password == "right" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	Push(t, host+"/team/a:1", Image(t, "amd64", Layer{"file": "hello"}))
	const docker, podman, named, lasting = ".docker/config.json", "run/containers/auth.json", "named.json", ".config/containers/auth.json"
	right, wrong := PullSecret(host, "user", "right"), PullSecret(host, "user", "wrong")
	inStore := fmt.Sprintf(`{"auths": {%q: {}}, "credsStore": "test"}`, host)
	const helper = "#!/bin/sh\necho '{\"Username\": \"user\", \"Secret\": \"right\"}'\n"
	for name, tc := range map[string]struct {
		files            Layer
		pullSecret       string
		operator, public bool
		refusal          []string
	}{
		"REGISTRY_AUTH_FILE is read":       {files: Layer{named: right}},
		"podman's file is read":            {files: Layer{podman: right}},
		"podman's lasting file is read":    {files: Layer{lasting: right}},
		"docker's file is read":            {files: Layer{docker: right}},
		"docker's helper is asked":         {files: Layer{docker: inStore, "bin/docker-credential-test": helper}},
		"REGISTRY_AUTH_FILE comes first":   {files: Layer{named: right, podman: wrong, docker: wrong}},
		"a file for other hosts is passed": {files: Layer{podman: PullSecret("other.invalid", "user", "wrong"), docker: right}},
		"a namespace's login counts":       {files: Layer{podman: PullSecret(host+"/team", "user", "right")}},
		"the pull secret wins":             {files: Layer{podman: wrong}, pullSecret: right},
		"a public image needs no helper":   {files: Layer{podman: "{", docker: inStore}, public: true},
		"the operator reads none":          {files: Layer{podman: right, docker: right}, operator: true, refusal: []string{"no pull secret has an entry"}},
		"a wrong login names its file":     {files: Layer{podman: wrong}, refusal: []string{podman, "user and password"}},
		"a broken file is named":           {files: Layer{podman: "{"}, refusal: []string{podman + ": not JSON"}},
		"a missing helper is named":        {files: Layer{docker: inStore}, refusal: []string{"docker-credential-test"}},
		"an entry in a store is explained": {pullSecret: inStore, refusal: []string{"no login was sent", `credsStore "test"`, "--authfile"}},
		"so is one with a helper":          {pullSecret: fmt.Sprintf(`{"credHelpers": {%q: "x"}}`, host), refusal: []string{`credHelpers "x"`}},
		"so is any empty entry":            {pullSecret: fmt.Sprintf(`{"auths": {%q: {}}}`, host), refusal: []string{"is empty"}},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			for variable, path := range map[string]string{
				"HOME": ".", "XDG_CONFIG_HOME": ".config", "XDG_RUNTIME_DIR": "run", "DOCKER_CONFIG": ".docker", "REGISTRY_AUTH_FILE": named, "PATH": "bin",
			} {
				t.Setenv(variable, filepath.Join(home, path))
			}
			for path, content := range tc.files {
				Check(t, os.MkdirAll(filepath.Dir(filepath.Join(home, path)), 0o700))
				Check(t, os.WriteFile(filepath.Join(home, path), []byte(content), 0o700))
			}
			options := registry.Options{UserLogins: !tc.operator}
			if tc.pullSecret != "" {
				options.Credentials = Must(registry.ParseCredentials([]byte(tc.pullSecret)))(t)
			}
			locked.Store(!tc.public)
			_, err := pull(t.Context(), options, host+"/team/a:1")
			if tc.refusal == nil {
				Check(t, err)
			} else {
				ErrorContains(t, err, tc.refusal...)
			}
		})
	}
}
