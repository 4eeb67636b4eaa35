package signin

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// htpasswd checks passwords against a file of hashes.
type htpasswd struct {
	FileData reference `json:"fileData"`
}

func (h *htpasswd) check(field string, found *problem.List) {
	require(found, field+".fileData.name", h.FileData.Name)
}

func (h *htpasswd) needs() []Need {
	return []Need{
		{
			Field: "fileData",
			Kind:  "Secret",
			Name:  h.FileData.Name,
			Key:   "htpasswd",
			Check: func(data []byte) error {
				_, err := readUsers(data)
				return err
			},
		},
	}
}

func (h *htpasswd) server(s *Server) (any, bool) {
	users, _ := readUsers(s.config.Files[h.needs()[0].ID()])
	return struct {
		metav1.TypeMeta `json:",inline"`
		File            string `json:"file"`
	}{Kind("HTPasswdPasswordIdentityProvider"), s.add(workload.Reloaded(users))}, true
}

var hashPattern = regexp.MustCompile(`^(\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}|\$apr1\$[^$]*\$[./A-Za-z0-9]{22}|\{SHA\}[+/A-Za-z0-9]{27}=)$`)

// readUsers returns the file as the OAuth server can use it. No error quotes a line, which may be a password.
func readUsers(data []byte) (users []byte, err error) {
	if data, err = userfile.Text(data); err != nil {
		return nil, err
	}
	const fix = "\n  make the file with `htpasswd -B -c FILE USER`"
	for i, line := range strings.Split(string(data), "\n") {
		user, hash, _ := strings.Cut(strings.TrimSpace(line), ":")
		switch {
		case user+hash == "", strings.HasPrefix(user, "#"):
			continue
		case user == "" || !hashPattern.MatchString(hash):
			return nil, fmt.Errorf("line %d is not a user's name, a colon and a bcrypt, MD5 or SHA-1 hash%s", i+1, fix)
		case strings.ContainsAny(user, "/%") || slices.Contains([]string{".", "..", "~"}, user):
			return nil, fmt.Errorf("line %d has a name that OpenShift does not allow\n  leave out '/' and '%%'", i+1)
		}
		// The server knows bcrypt only under its older marks.
		users = fmt.Appendf(users, "%s:%s\n", user, strings.Replace(hash, "$2b$", "$2y$", 1))
	}
	if users == nil {
		return nil, errors.New("it has no user" + fix)
	}
	return users, nil
}
