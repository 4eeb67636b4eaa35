package guest

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/distro/openshift"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// ownFile puts Hangar's own objects into the first run level.
const ownFile = "0000_00_hangar_own.yaml"

// own turns typed objects into manifests. A release's own manifest for the same object wins, unless it
// is only the empty one that stands in where no installer has made any.
func (s *syncer) own(objects []metav1.Object) (all manifests.Manifests) {
	for _, object := range objects {
		m := manifests.Manifest{File: ownFile, Unstructured: &unstructured.Unstructured{}, OwnsStatus: true}
		data, _ := json.Marshal(object) // they are typed, and have their kinds
		_ = m.UnmarshalJSON(data)
		if theirs, ok := s.Selector.Foundation(s.all, m.ID()); ok && (!theirs.CreateOnly() || theirs.IsFoundation()) {
			m = theirs
		}
		// Kubernetes' own kinds have an empty status even where none is meant.
		m.OwnsStatus = m.OwnsStatus && m.ID().Group == manifests.ConfigGroup
		all = append(all, m)
	}
	return all
}

// prepareOpenShift works out the manifests that Hangar adds to an OpenShift release's.
func (s *syncer) prepareOpenShift() {
	if s.OpenShift == nil {
		return
	}
	for _, name := range openshift.NeededDefinitions() {
		if m, ok := s.Selector.Foundation(s.all, manifests.DefinitionID(name)); ok {
			s.definitions = append(s.definitions, m)
		}
	}
	defined := s.Selector.Select(s.all).Kinds()
	s.foundation = s.own(s.OpenShift.Foundation)
	s.others = slices.DeleteFunc(s.own(s.OpenShift.Others), func(m manifests.Manifest) bool {
		kind := m.GroupVersionKind().GroupKind()
		return (kind.Group == manifests.ConfigGroup || kind.Group == "operator.openshift.io") && !slices.Contains(defined, kind)
	})
}

// applyAll tries each manifest in order. With stop it ends at the first that is not done.
func (s *syncer) applyAll(ctx context.Context, all manifests.Manifests, stop bool) (left []holdup, _ error) {
	for _, m := range all {
		if h, _, err := s.applyOne(ctx, m, installing); err != nil {
			return nil, err
		} else if h != nil {
			if left = append(left, *h); stop {
				break
			}
		}
	}
	return left, nil
}

// found makes what OpenShift's own programs need before they can start, and reports that.
func (s *syncer) found(ctx context.Context) ([]holdup, error) {
	left, err := s.applyAll(ctx, s.foundation, true)
	if s.OpenShift != nil && len(left) == 0 && err == nil {
		next := s.report
		next.Payload.Bootstrapped, next.Payload.Kubeadmin = true, s.OpenShift.Kubeadmin
		s.adopt(next)
	}
	return left, err
}

// AwaitOpenShift returns once the API server passes requests on to some aggregated groups and, if
// implicit is not empty, `oc login` would be sent there with its token.
func AwaitOpenShift(ctx context.Context, config *rest.Config, groups []string, implicit string) error {
	checks := []check{{path: "/apis/config.openshift.io/v1/ingresses/cluster"}}
	for _, group := range groups {
		checks = append(checks, check{path: "/apis/" + group + "/v1"})
	}
	if implicit != "" {
		checks = append(checks, check{"/apis/oauth.openshift.io/v1/oauthclients/" + openshift.ChallengingClient, `"` + implicit + `"`})
	}
	// Until cluster-policy-controller has given out user IDs, no pod is admitted.
	return await(ctx, config, append(checks, check{"/api/v1/namespaces/" + metav1.NamespaceDefault, "openshift.io/sa.scc.uid-range"})...)
}
