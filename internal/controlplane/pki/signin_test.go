package pki_test

import (
	"reflect"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/hangar-project/hangar/internal/controlplane/pki"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestKubeadminComesBackOnlyWhileOpenShiftWouldTakeIt(t *testing.T) {
	born := time.Now()
	p := Must(pki.New("id", born))(t)
	Check(t, p.PrepareSignIn(true, born))
	first := *p.SignIn
	Check(t, bcrypt.CompareHashAndPassword(first.KubeadminHash, []byte(first.Kubeadmin)))

	p = Must(pki.Load(Must(p.Store())(t)))(t)
	if Check(t, p.PrepareSignIn(true, born.Add(48*time.Hour))); !reflect.DeepEqual(*p.SignIn, first) || len(first.Kubeadmin) < 23 {
		t.Error("the secrets changed, or the password is too short")
	}
	for _, step := range []struct {
		after time.Duration
		back  bool
	}{{10 * time.Minute, true}, {time.Hour, false}} {
		Check(t, p.PrepareSignIn(false, born))
		Check(t, p.PrepareSignIn(true, born.Add(step.after)))
		if s := p.SignIn; (s.Kubeadmin != "") != step.back || s.Kubeadmin == first.Kubeadmin || s.BrowserClient != first.BrowserClient {
			t.Errorf("after %s, kubeadmin is back: %t", step.after, s.Kubeadmin != "")
		}
	}
}
