package pki

import (
	"crypto/rand"
	"strings"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// SignIn holds the secrets of OpenShift's OAuth server. The hash is kept because each is salted again,
// and the server takes any change of it for a new password.
type SignIn struct {
	Made time.Time `json:"made"`
	// Kubeadmin is that user's password, or "" if there is no such user.
	Kubeadmin     string `json:"kubeadmin,omitempty"`
	KubeadminHash []byte `json:"kubeadminHash,omitempty"`
	// SessionSigning and SessionEncryption protect the cookie that a browser has while it signs in.
	SessionSigning    string `json:"sessionSigning"`
	SessionEncryption string `json:"sessionEncryption"`
	BrowserClient     string `json:"browserClient"`
}

// kubeadminWindow leaves a margin: OpenShift refuses a kubeadmin that is made over an hour after its cluster.
const kubeadminWindow = 55 * time.Minute

// PrepareSignIn makes the secrets if need be, and gives or takes kubeadmin's.
func (p *PKI) PrepareSignIn(kubeadmin bool, now time.Time) error {
	if p.SignIn == nil {
		text := func() string { return (rand.Text() + rand.Text())[:32] }
		p.SignIn = &SignIn{
			Made:              now.UTC().Truncate(time.Second),
			SessionSigning:    text(),
			SessionEncryption: text(),
			BrowserClient:     text(),
		}
	}
	switch s := p.SignIn; {
	case !kubeadmin:
		s.Kubeadmin, s.KubeadminHash = "", nil
	case s.Kubeadmin == "" && now.Sub(s.Made) < kubeadminWindow:
		return s.newPassword()
	}
	return nil
}

// ReplaceKubeadmin gives that user, if there is one, a new password. That also ends its tokens.
func (p *PKI) ReplaceKubeadmin() error {
	if p.SignIn == nil || p.SignIn.Kubeadmin == "" {
		return nil
	}
	return p.SignIn.newPassword()
}

// newPassword has the 23 characters that the OAuth server demands.
func (s *SignIn) newPassword() (err error) {
	text := rand.Text()
	s.Kubeadmin = strings.Join([]string{text[:5], text[5:10], text[10:15], text[15:20]}, "-")
	s.KubeadminHash, err = bcrypt.GenerateFromPassword([]byte(s.Kubeadmin), bcrypt.DefaultCost)
	return err
}
