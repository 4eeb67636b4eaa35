package registry

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"

	"github.com/hangar-project/hangar/internal/lib/userfile"
)

// Credentials are the entries of a pull secret, by their keys as written.
type Credentials map[string]Credential

// A Credential is one entry. The zero Credential is anonymous.
type Credential struct {
	Username      string `json:"username,omitempty"`
	Password      string `json:"password,omitempty"`
	IdentityToken string `json:"identitytoken,omitempty"`
	// Helper, for an entry with no login, is the file's setting that has a credential helper keep it.
	Helper string `json:"helper,omitempty"`
}

func (c Credential) empty() bool { return c.Username+c.Password+c.IdentityToken == "" }

func (c Credential) config() authn.AuthConfig {
	return authn.AuthConfig{Username: c.Username, Password: c.Password, IdentityToken: c.IdentityToken}
}

const pullSecretShape = `a pull secret looks like {"auths": {"HOST": {"auth": "<base64 of user:password>"}}}`

// ParseCredentials reads a pull secret. Its errors never quote the secret.
func ParseCredentials(data []byte) (Credentials, error) {
	var file struct {
		Auths map[string]struct {
			Credential
			Auth string `json:"auth"`
		} `json:"auths"`
		CredsStore  string            `json:"credsStore"`
		CredHelpers map[string]string `json:"credHelpers"`
	}
	data, err := userfile.Text(data)
	if err != nil {
		return nil, err
	}
	var syntax *json.SyntaxError
	if err := json.Unmarshal(data, &file); errors.As(err, &syntax) {
		return nil, fmt.Errorf("not JSON (at byte %d)\n  %s", syntax.Offset, pullSecretShape)
	} else if err != nil || file.Auths == nil && file.CredHelpers == nil {
		return nil, fmt.Errorf("no \"auths\" object with an entry for each registry\n  %s", pullSecretShape)
	}
	if _, problems := userfile.Documents("", data); len(problems) > 0 {
		return nil, fmt.Errorf("line %d: %s", problems[0].Line, problems[0].Cause)
	}
	credentials := Credentials{}
	for _, key := range slices.Sorted(maps.Keys(file.Auths)) {
		entry := file.Auths[key]
		config := entry.Credential
		if entry.Auth != "" {
			plain, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(entry.Auth, "="))
			if err != nil {
				return nil, fmt.Errorf("the auth of %q is not base64\n  %s", key, pullSecretShape)
			}
			config.Username, config.Password = "", ""
			if user, password, ok := strings.Cut(string(plain), ":"); ok {
				config.Username, config.Password = user, password
			}
		}
		config.Helper = ""
		if config.empty() && file.CredsStore != "" {
			config.Helper = fmt.Sprintf("credsStore %q", file.CredsStore)
		}
		credentials[key] = config
	}
	for key, helper := range file.CredHelpers {
		if credentials[key].empty() {
			credentials[key] = Credential{Helper: fmt.Sprintf("credHelpers %q", helper)}
		}
	}
	return credentials, nil
}

// Find returns the key of the entry for a repository, by the rules of containers/image: the longest
// key that is the repository or one of its parents, else a key that means the same host.
func (c Credentials) Find(r Ref) (key string, ok bool) {
	for key = r.Name(); ; key = key[:strings.LastIndexByte(key, '/')] {
		if _, ok := c[key]; ok {
			return key, true
		}
		if key == r.Host {
			break
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if canonicalHost(key) == canonicalHost(r.Host) {
			return key, true
		}
	}
	return "", false
}

func canonicalHost(key string) string {
	for _, scheme := range []string{"https://", "http://"} {
		if rest, ok := strings.CutPrefix(key, scheme); ok {
			key, _, _ = strings.Cut(rest, "/")
		}
	}
	if key == "index.docker.io" || key == "registry-1.docker.io" {
		return "docker.io"
	}
	return key
}

// PullSecret is the inverse of ParseCredentials.
func (c Credentials) PullSecret() []byte {
	auths := map[string]authn.AuthConfig{}
	for key, entry := range c {
		auths[key] = entry.config()
	}
	data, _ := json.Marshal(map[string]map[string]authn.AuthConfig{"auths": auths}) // it is all text
	return data
}
