package references

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift/signin"
)

func oauthSpec(spec *v1beta1.ClusterSettings) []byte {
	if c := spec.Configuration; c != nil && c.OAuth != nil {
		return c.OAuth.Raw
	}
	return nil
}

// signInReferences gives nothing back of an object that the control plane does not run with.
func signInReferences(spec signin.Spec) (refs collector) {
	for _, need := range spec.Needs() {
		take := func(e entries, in *Inputs) error {
			if in.SignIn.Files == nil {
				in.SignIn.Files = data{}
			}
			in.SignIn.Files[need.ID()] = e[need.Key]
			return e.copy(need.Key, new([]byte), need.Check)
		}
		give := func(in *Inputs) data {
			if content, used := in.SignIn.Files[need.ID()]; used {
				return data{need.Key: content}
			}
			return nil
		}
		refs.add(strings.TrimPrefix(need.Field, "spec."), need.Kind, &corev1.LocalObjectReference{Name: need.Name}, take, give)
	}
	return refs
}

// ReadSignIn reads and checks configuration.oauth and all that it names. It asks no issuer.
func ReadSignIn(ctx context.Context, hc *v1beta1.HostedCluster, lookup Lookup) (signin.Config, InputProblems, error) {
	raw := oauthSpec(&hc.Spec.ClusterSettings)
	spec, wrong := signin.Parse(raw)
	in, problems, err := read(ctx, hc.Namespace, signInReferences(spec), lookup)
	in.SignIn.Spec = raw
	problems.Malformed = append(wrong, problems.Malformed...)
	return in.SignIn, problems, err
}
