package lifecycle_test

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"pgregory.net/rapid"

	v1beta1 "github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/lifecycle"
	"github.com/hangar-project/hangar/internal/controlplane/pki"
	"github.com/hangar-project/hangar/internal/controlplane/state"
	. "github.com/hangar-project/hangar/test/framework"
)

// trusts reports whether a process with some keys takes a certificate that was issued with others.
func trusts(t *testing.T, server, client state.State, a pki.Authority) bool {
	_, err := Must(cert.ParseCertsPEM(client.Certificates[pki.Identity(a)].Cert))(t)[0].Verify(x509.VerifyOptions{
		Roots: Must(cert.NewPoolFromBytes(server.Trust(a)))(t), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return err == nil
}

func reads(reader, writer state.State) bool {
	return slices.ContainsFunc(reader.Keyring, func(k pki.EncryptionKey) bool { return k.Name == writer.Keyring[0].Name })
}

// takesTokens reports whether an API server with some keys takes the tokens that one with others has signed.
func takesTokens(t *testing.T, server, signer state.State) bool {
	trusted := slices.Concat(Must(pki.PublicKeys(server.SigningKey))(t), server.OldTokenKeys)
	return bytes.Contains(trusted, Must(pki.PublicKeys(signer.SigningKey))(t))
}

// finish takes up what is asked, and goes through every stage, which it returns.
func finish(t *testing.T, c *lifecycle.ControlPlane) (stages []v1beta1.RotationStage) {
	for range 20 {
		Check(t, c.Admit())
		c.State = stored(t, c.State)
		if !c.Rotating() {
			return slices.Compact(stages)
		}
		stages = append(stages, c.Stage)
		step(t, c, healthy())
	}
	t.Fatalf("it does not end: %s", stages)
	return nil
}

func TestANewSigningKeyOfTheUsersEndsTheOldTokens(t *testing.T) {
	c := running(t)
	first, own := stored(t, c.State), Must(pki.NewSigningKey())(t)
	c.Wanted.Spec.ServiceAccountSigningKey = &corev1.LocalObjectReference{Name: "own"}
	c.Wanted.Inputs.SigningKey = own
	step(t, c, healthy()) // the new settings
	if stages := finish(t, c); len(stages) != 2 || takesTokens(t, c.State, first) {
		t.Errorf("after %s the generated key's tokens work: %t", stages, takesTokens(t, c.State, first))
	}
	c.Wanted.Inputs.SigningKey = append([]byte("\n"), own...)
	if stages := finish(t, c); len(stages) > 0 {
		t.Errorf("the same key, saved again, goes through %s", stages)
	}
	c.Wanted.Spec.Hangar.Rotate.ServiceAccountKey = "now"
	finish(t, c)
	Contains(t, c.Report(healthy()).Unfulfilled.Message, "put a new key into the Secret own")
	c.Wanted.Inputs.SigningKey = Must(pki.NewSigningKey())(t)
	finish(t, c)
	if left := c.Report(healthy()); left != (lifecycle.Report{}) {
		t.Errorf("the user's next key does not answer the request: %+v", left)
	}
}

func TestTheCAsDoNotWaitForTheRewritingOfSecrets(t *testing.T) {
	c := running(t)
	c.Wanted.Spec.Hangar.Rotate.EncryptionKey = "now"
	step(t, c, healthy())
	c.Wanted.Spec.Hangar.Rotate.CA = "now"
	const want = "[TrustingNewCA Reissuing DroppingOldCA RewritingSecrets DroppingOldKey]"
	if stages := finish(t, c); fmt.Sprint(stages) != want || len(c.Keyring) != 1 {
		t.Errorf("got %s and %d keys, want %s and one", stages, len(c.Keyring), want)
	}
}

// Processes take up new keys one by one, so each state has to work with the one before it.
func TestNoStepOfARotationCutsAnyoneOff(t *testing.T) {
	start := running(t)
	first := start.State
	Property(t, func(r *rapid.T) {
		c := new(*start)
		asked := &c.Wanted.Spec.Hangar.Rotate
		kinds := rapid.SampledFrom([]*string{&asked.CA, &asked.EncryptionKey, &asked.Certs, &asked.ServiceAccountKey, nil})
		requests := rapid.SliceOfN(kinds, 1, 4).Draw(r, "requests")
		for i := 0; i < len(requests) || c.Busy() || c.Rotated.Certs != asked.Certs; i++ {
			if i < len(requests) && requests[i] != nil {
				*requests[i] = fmt.Sprint(i)
			}
			before := c.State
			c.State = stored(t, before)
			if c.Rotating() {
				c.SettleExemption(true)
				Check(t, c.Advance(healthy()))
			} else {
				Check(t, c.Admit())
			}
			c.State = stored(t, c.State)
			after := c.State
			if !takesTokens(t, after, before) || !reads(after, before) || !reads(before, after) ||
				!trusts(t, before, after, pki.EtcdCA) || !trusts(t, after, before, pki.EtcdCA) || i > 40 {
				r.Fatalf("step %d, from %q to %q, cuts somebody off", i, before.Stage, after.Stage)
			}
		}
		if takesTokens(t, c.State, first) != (asked.ServiceAccountKey == "") {
			r.Fatalf("after %+v the wrong tokens work", asked)
		}
		if trusts(t, c.State, first, pki.ComponentCA) != (asked.CA == "") || reads(c.State, first) != (asked.EncryptionKey == "") || len(c.Keyring) != 1 {
			r.Fatalf("after %+v the wrong keys are left", asked)
		}
	})
}

func TestSecretsMoveBetweenKeysOfAKMS(t *testing.T) {
	c := running(t)
	ask := func(arn string) {
		c.Wanted.Spec.SecretEncryption = &v1beta1.SecretEncryptionSpec{Type: v1beta1.EncryptionAESCBC}
		if arn != "" {
			c.Wanted.Spec.SecretEncryption.Type = v1beta1.EncryptionKMS
			c.Wanted.Spec.SecretEncryption.KMS = &v1beta1.KMSSpec{AWS: &v1beta1.AWSKMSSpec{ActiveKey: v1beta1.AWSKMSKey{ARN: arn}}}
		}
	}
	ring := func(want string) {
		t.Helper()
		var arns []string
		for _, key := range stored(t, c.State).Keyring {
			arns = append(arns, cmp.Or(key.KMS.ARN, "local"))
		}
		if fmt.Sprint(arns) != want {
			t.Fatalf("the keyring has %s, want %s", arns, want)
		}
	}
	ask("typo")
	step(t, c, healthy()) // the new settings
	Check(t, c.Admit())
	ring("[local typo]")
	ask("first")
	Check(t, c.Admit())
	ring("[local first]")
	step(t, c, healthy())
	finish(t, c)
	ring("[first]")

	ask("")
	step(t, c, healthy())
	Check(t, c.Admit())
	ring("[first local]")
	finish(t, c)
	ring("[local]")
}
