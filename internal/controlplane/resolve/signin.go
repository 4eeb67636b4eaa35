package resolve

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/openshift/signin"
)

// UsesOAuth reports whether people sign in to a cluster at OpenShift's OAuth server.
func UsesOAuth(spec *v1beta1.ClusterSettings, pinned v1beta1.PinnedRelease) bool {
	return pinned.Has(v1beta1.OAuthServer) && wantsOAuth(spec)
}

func wantsOAuth(spec *v1beta1.ClusterSettings) bool {
	c := spec.Configuration
	return c == nil || c.Authentication == nil || c.Authentication.Type == "" || c.Authentication.Type == v1beta1.AuthenticationOAuth
}

func oauthSpec(spec *v1beta1.ClusterSettings) []byte {
	if c := spec.Configuration; c != nil && c.OAuth != nil {
		return c.OAuth.Raw
	}
	return nil
}

// signInReferences gives nothing back of an object that the control plane does not run with.
func signInReferences(spec signin.Spec) (refs references) {
	for _, need := range spec.Needs() {
		refs.add(strings.TrimPrefix(need.Field, "spec."), need.Kind, &corev1.LocalObjectReference{Name: need.Name}, func(e entries, in *Inputs) error {
			if in.SignIn.Files == nil {
				in.SignIn.Files = data{}
			}
			in.SignIn.Files[need.ID()] = e[need.Key]
			return e.copy(need.Key, new([]byte), need.Check)
		}, func(in *Inputs) data {
			if content, used := in.SignIn.Files[need.ID()]; used {
				return data{need.Key: content}
			}
			return nil
		})
	}
	return refs
}

// ReadSignIn reads and checks configuration.oauth and all that it names. It asks no issuer.
func ReadSignIn(ctx context.Context, hc *v1beta1.HostedCluster, lookup Lookup) (signin.Config, InputProblems, error) {
	raw := oauthSpec(&hc.Spec.ClusterSettings)
	spec, wrong := signin.Parse(raw)
	in, problems, err := read(ctx, hc.Namespace, signInReferences(spec), lookup)
	in.SignIn.Spec, problems.Malformed = raw, append(wrong, problems.Malformed...)
	return in.SignIn, problems, err
}

// runWith makes a control plane's configuration.oauth the one that was last valid, so that a backup has what works.
func runWith(spec *v1beta1.HostedControlPlaneSpec, config signin.Config) {
	if !UsesOAuth(&spec.ClusterSettings, spec.Hangar.Release) || spec.Configuration == nil && config.Spec == nil {
		return
	}
	spec.Configuration = cmp.Or(spec.Configuration, &v1beta1.ClusterConfiguration{})
	if spec.Configuration.OAuth = nil; config.Spec != nil {
		spec.Configuration.OAuth = &apiruntime.RawExtension{Raw: config.Spec}
	}
}
