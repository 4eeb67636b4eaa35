package payload

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/manifests"
)

// ownFile puts Hangar's own objects into the first run level.
const ownFile = "0000_00_hangar_own.yaml"

// desired has the manifests of one target.
type desired struct {
	sha256 string
	// selector has all the capabilities that are on, and known are all that the release has.
	selector manifests.Selector
	known    []string
	// isOpenShift says that the payload is written for the cluster-version-operator, which prunes nothing.
	isOpenShift bool
	// hasOperators says that the cluster has ClusterOperators, and operatorsCRD is their CRD if the release has it.
	hasOperators bool
	operatorsCRD manifests.Manifests
	// hasVersion says that the cluster has a ClusterVersion. The first pass finds that out, and adds the foundation.
	hasVersion bool

	// These are applied in this order. definitions are the CRDs that OpenShift's API server needs before all else,
	// foundation is what every cluster has, and prerequisites are what OpenShift's own components need to start.
	definitions, foundation, prerequisites manifests.Manifests
	// own are Hangar's objects that go in with the payload, and all is the payload before any selection.
	own, all manifests.Manifests

	// allowed lists the capabilities that the ClusterVersion's CRD takes, or is nil if it takes any.
	allowed []string
	// former stands in for the inventory of a cluster that has none: what its last target could prune.
	former inventory
}

func (y Syncer) load(ctx context.Context, target Target, before v1beta1.PayloadStatus) (*desired, error) {
	d := &desired{sha256: target.Payload}
	var err error
	if target.Builtin != "" {
		d.all, d.sha256, err = loadBuiltin(ctx, target.Builtin)
	} else {
		d.all, err = y.Load(ctx, target.Payload)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the manifests of %s: %w", target.Release.Image, err)
	}
	previous := d.all
	if before.SHA256 != d.sha256 {
		// If it is lost, nothing is implied: that switches on no more than was asked for.
		previous, _ = y.Load(ctx, before.SHA256)
	}
	then := target.Selector.WithGatesOf(previous)
	then.Capabilities = before.EnabledCapabilities
	had := then.Select(previous)

	d.selector = target.Selector.WithGatesOf(d.all)
	d.keepOn(before.EnabledCapabilities)
	if before.SHA256 != d.sha256 {
		d.keepOn(manifests.Implied(had, d.all, d.selector))
	}
	d.known = d.all.Known()
	d.isOpenShift = target.OpenShift != nil || definesClusterVersion(d.all)
	d.former = inventory{}
	d.former.add(had, target.OpenShift != nil || definesClusterVersion(previous))

	fitAddOns(d.all, target)
	d.findOperators()
	if err := d.addOpenShift(target.OpenShift); err != nil {
		return nil, err
	}
	if !d.isOpenShift {
		d.own = d.ownManifests(clusterInfo(target))
	}
	return d, nil
}

// loadBuiltin renders the add-ons of the running binary, so that a new one brings its own to every cluster.
func loadBuiltin(ctx context.Context, version string) (_ manifests.Manifests, checksum string, _ error) {
	builtin, err := release.Read(ctx, nil, release.Source{Builtin: version}, "", release.Everything)
	if err != nil {
		return nil, "", err
	}
	files, err := manifests.Render(builtin, manifests.HostedProfile)
	if err != nil {
		return nil, "", err
	}
	packed, err := files.Pack()
	if err != nil {
		return nil, "", err
	}
	all, err := files.Parse()
	return all, fmt.Sprintf("%x", sha256.Sum256(packed)), err
}

func definesClusterVersion(all manifests.Manifests) bool {
	return slices.ContainsFunc(all, manifests.Manifest.DefinesClusterVersion)
}

// isAddOn reports whether a manifest is part of one of Hangar's own add-ons.
func isAddOn(m manifests.Manifest) bool { return slices.ContainsFunc(m.Capabilities(), addons.Is) }

// keepOn switches capabilities on whatever the spec says. Hangar's own add-ons follow the spec alone.
func (d *desired) keepOn(capabilities []string) {
	lasting := slices.DeleteFunc(slices.Clone(capabilities), addons.Is)
	d.selector.Capabilities = manifests.Union(d.selector.Capabilities, lasting)
}

func (d *desired) findOperators() {
	name := clusterOperators().GroupResource().String()
	d.hasOperators = slices.ContainsFunc(d.all, func(m manifests.Manifest) bool {
		return m.GetKind() == "ClusterOperator" || m.GetName() == name
	})
	if m, found := d.selector.Foundation(d.all, manifests.DefinitionID(name)); found {
		d.operatorsCRD = manifests.Manifests{m}
	}
}

// addFoundation takes the release's own manifest for any of these objects that it has one for.
func (d *desired) addFoundation(target Target) {
	objects := foundation(target)
	if d.hasVersion {
		objects = append([]any{namespace("openshift-config"), namespace("openshift-config-managed"), clusterVersionCRD()}, objects...)
	}
	for _, object := range objects {
		m := manifestOf(object)
		if theirs, found := d.selector.Foundation(d.all, m.ID()); found {
			m = theirs
		}
		if m.DefinesClusterVersion() {
			d.allowed = m.AllowedCapabilities()
		}
		d.foundation = append(d.foundation, m)
	}
	if d.hasVersion {
		d.foundation = append(d.foundation, manifestOf(newClusterVersion(target, d.onlyAllowed(target.Selector.Capabilities))))
	}
}

// onlyAllowed drops a release's own capabilities where the CRD is OpenShift's, which would refuse them.
func (d *desired) onlyAllowed(capabilities []string) []string {
	return slices.DeleteFunc(slices.Clone(capabilities), func(name string) bool {
		return d.allowed != nil && !slices.Contains(d.allowed, name)
	})
}

// ownManifests turns typed objects into manifests. A release's own manifest for the same object wins, unless it is
// only the empty one that stands in where no installer has made any, or what is expected of an operator that never runs.
func (d *desired) ownManifests(objects []metav1.Object) (all manifests.Manifests) {
	for _, object := range objects {
		m := manifestOf(object)
		// Kubernetes' own kinds have an empty status even where none is meant.
		m.OwnsStatus = m.ID().Group == manifests.ConfigGroup
		theirs, found := d.selector.Foundation(d.all, m.ID())
		if found && (!theirs.CreateOnly() || theirs.IsFoundation()) && kindOf(m.ID()) != operatorKind {
			theirs.Unstructured = theirs.DeepCopy()
			theirs.SetLabels(labels.Merge(m.GetLabels(), theirs.GetLabels()))
			m = theirs
		}
		all = append(all, m)
	}
	return all
}

func manifestOf(object any) manifests.Manifest {
	m := manifests.Manifest{File: ownFile, Unstructured: &unstructured.Unstructured{}}
	data, _ := json.Marshal(object) // it is typed, and has its kind
	_ = m.UnmarshalJSON(data)
	return m
}

// selected returns what goes in after the prerequisites. Only an update carries out the manifests that delete.
func (d *desired) selected(overrides []manifests.Override, mode mode) manifests.Manifests {
	own := map[manifests.ID]bool{}
	for _, m := range d.own {
		own[m.ID()] = true
	}
	selector := d.selector
	selector.Overrides = overrides
	theirs := slices.DeleteFunc(selector.Select(d.all), func(m manifests.Manifest) bool {
		return own[m.ID()] || m.Deletes() && mode != updating
	})
	selected := slices.Concat(d.own, theirs)
	return slices.Concat(assumedNamespaces(selected), selected)
}
