package lifecycle_test

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"
	"pgregory.net/rapid"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/daemon/etcd"
	. "github.com/hangar-project/hangar/test/framework"
)

// stored is what the next pass, or the next operator, finds.
func stored(t *testing.T, k lifecycle.Keys) lifecycle.Keys {
	var requests []pki.Request
	for authority := range k.Authorities {
		requests = append(requests, pki.Request{Identity: pki.Identity(authority), Authority: authority, User: "someone"})
	}
	Must(k.Issue(requests, time.Now(), time.Hour))(t)
	return Must(lifecycle.LoadKeys(Must(k.Store())(t)))(t)
}

// trusts reports whether a process with some keys takes a certificate that was issued with others.
func trusts(t *testing.T, server, client lifecycle.Keys, a pki.Authority) bool {
	_, err := Must(cert.ParseCertsPEM(client.Certificates[pki.Identity(a)].Cert))(t)[0].Verify(x509.VerifyOptions{
		Roots: Must(cert.NewPoolFromBytes(server.Trust(a)))(t), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return err == nil
}

func reads(reader, writer lifecycle.Keys) bool {
	return slices.ContainsFunc(reader.Keyring, func(k pki.EncryptionKey) bool { return k.Name == writer.Keyring[0].Name })
}

// takesTokens reports whether an API server with some keys takes the tokens that one with others has signed.
func takesTokens(t *testing.T, server, signer lifecycle.Keys) bool {
	trusted := slices.Concat(Must(pki.PublicKeys(server.SigningKey))(t), server.OldTokenKeys)
	return bytes.Contains(trusted, Must(pki.PublicKeys(signer.SigningKey))(t))
}

// finish takes up what is asked, and goes through every stage, which it returns.
func finish(t *testing.T, k *lifecycle.Keys, asked v1beta1.Rotations, own lifecycle.OwnKeys) (stages []v1beta1.RotationStage) {
	for range 20 {
		Check(t, k.Rotate("id", asked, own, false, time.Now()))
		if *k = stored(t, *k); k.Stage == "" {
			return stages
		}
		stages = append(stages, k.Stage)
		Check(t, k.NextRotationStage())
	}
	t.Fatalf("it does not end: %s", stages)
	return nil
}

func TestANewSigningKeyOfTheUsersEndsTheOldTokens(t *testing.T) {
	first := stored(t, Must(lifecycle.NewKeys("id", v1beta1.Rotations{}, nil, time.Now()))(t))
	keys, own := stored(t, first), lifecycle.OwnKeys{Signing: Must(pki.NewSigningKey())(t)}
	if stages := finish(t, &keys, v1beta1.Rotations{}, own); len(stages) != 2 || takesTokens(t, keys, first) {
		t.Errorf("after %s the generated key's tokens work: %t", stages, takesTokens(t, keys, first))
	}
	savedAgain := lifecycle.OwnKeys{Signing: append([]byte("\n"), own.Signing...)}
	if stages := finish(t, &keys, v1beta1.Rotations{}, savedAgain); len(stages) > 0 {
		t.Errorf("the same key, saved again, goes through %s", stages)
	}
	asked := v1beta1.Rotations{ServiceAccountKey: "now"}
	if finish(t, &keys, asked, own); !keys.Pending(asked) {
		t.Error("a request counts as done, and the user's key is the same")
	}
	if finish(t, &keys, asked, lifecycle.OwnKeys{Signing: Must(pki.NewSigningKey())(t)}); keys.Pending(asked) {
		t.Error("the user's next key does not answer the request")
	}
}

func TestTheCAsDoNotWaitForTheRewritingOfSecrets(t *testing.T) {
	keys := stored(t, Must(lifecycle.NewKeys("id", v1beta1.Rotations{}, nil, time.Now()))(t))
	asked := v1beta1.Rotations{EncryptionKey: "now"}
	Check(t, keys.Rotate("id", asked, lifecycle.OwnKeys{}, false, time.Now()))
	Check(t, keys.NextRotationStage())
	asked.CA = "now"
	const want = "[TrustingNewCA Reissuing DroppingOldCA RewritingSecrets DroppingOldKey]"
	if stages := finish(t, &keys, asked, lifecycle.OwnKeys{}); fmt.Sprint(stages) != want || len(keys.Keyring) != 1 {
		t.Errorf("got %s and %d keys, want %s and one", stages, len(keys.Keyring), want)
	}
}

// Processes take up new keys one by one, so each state has to work with the one before it.
func TestNoStepOfARotationCutsAnyoneOff(t *testing.T) {
	first := stored(t, Must(lifecycle.NewKeys("id", v1beta1.Rotations{}, nil, time.Now()))(t))
	Property(t, func(r *rapid.T) {
		var asked v1beta1.Rotations
		keys, requests := first, rapid.SliceOfN(rapid.SampledFrom([]*string{&asked.CA, &asked.EncryptionKey, &asked.Certs, &asked.ServiceAccountKey, nil}), 1, 4).Draw(r, "requests")
		for i := 0; i < len(requests) || keys.Pending(asked) || keys.Stage != ""; i++ {
			if i < len(requests) && requests[i] != nil {
				*requests[i] = fmt.Sprint(i)
			}
			next := stored(t, keys)
			if keys.Stage != "" {
				Check(t, next.NextRotationStage())
			} else {
				Check(t, next.Rotate("id", asked, lifecycle.OwnKeys{}, false, time.Now()))
			}
			next = stored(t, next)
			if !takesTokens(t, next, keys) || !reads(next, keys) || !reads(keys, next) || !trusts(t, keys, next, pki.EtcdCA) || !trusts(t, next, keys, pki.EtcdCA) || i > 40 {
				r.Fatalf("step %d, from %q to %q, cuts somebody off", i, keys.Stage, next.Stage)
			}
			keys = next
		}
		if takesTokens(t, keys, first) != (asked.ServiceAccountKey == "") {
			r.Fatalf("after %+v the wrong tokens work", asked)
		}
		if trusts(t, keys, first, pki.ComponentCA) != (asked.CA == "") || reads(keys, first) != (asked.EncryptionKey == "") || len(keys.Keyring) != 1 {
			r.Fatalf("after %+v the wrong keys are left", asked)
		}
	})
}

func TestARestoreEndsWithTheKeysOfItsData(t *testing.T) {
	own, other := stored(t, Must(lifecycle.NewKeys("own", v1beta1.Rotations{}, nil, time.Now()))(t)), Must(lifecycle.NewKeys("other", v1beta1.Rotations{}, nil, time.Now()))(t)
	order := &lifecycle.RestoreOrder{ID: "a", State: backup.State{Keys: Must(other.Portable())(t)}}
	Property(t, func(r *rapid.T) {
		keys, now, reversible := stored(t, own), time.Now(), rapid.Bool().Draw(r, "reversible")
		for step := 0; step == 0 || keys.Restoring(); step++ {
			keys.BeginRestore(order, reversible, now)
			well := step > 6 || rapid.Bool().Draw(r, "well")
			now = now.Add(time.Duration(rapid.IntRange(0, 40).Draw(r, "seconds")) * time.Second)
			Must(keys.AdvanceRestore(order, time.Minute, lifecycle.RestoreFacts{Now: now, Stopped: well, Loaded: well, Serving: well, Fatal: !well && rapid.Bool().Draw(r, "fatal")}))(t)
			keys = Must(lifecycle.LoadKeys(Must(keys.Store())(t)))(t)
		}
		want := other
		if _, step := keys.EtcdStep(); step == etcd.RollBack && reversible {
			want = own
		}
		if keys.BeginRestore(order, true, now); !reflect.DeepEqual(keys.Authorities, want.Authorities) || !reads(keys, want) || keys.Restore.Before != nil || keys.Restoring() {
			r.Fatalf("it ends as %+v with the wrong keys", keys.Restore.RestoreStatus)
		}
	})
}
