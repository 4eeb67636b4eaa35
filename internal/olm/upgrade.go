package olm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/olm/catalog"
)

// An upgrade moves one Subscription to a new bundle, and remembers how to move it back.
type upgrade struct {
	*Cluster
	bundle       *catalog.Addition
	subscription *operatorsv1alpha1.Subscription
	// installed is the ClusterServiceVersion that runs.
	installed *operatorsv1alpha1.ClusterServiceVersion
	source    *operatorsv1alpha1.CatalogSource
	// These two are as they were found. The source has no UID if the upgrade makes it.
	oldSpec   *operatorsv1alpha1.SubscriptionSpec
	oldSource *operatorsv1alpha1.CatalogSource
}

// Upgrade moves an installed operator to a bundle, and returns its name once it runs. If it does not, all is put back.
func (c *Cluster) Upgrade(ctx context.Context, r Request) (string, error) {
	in, b, err := c.begin(ctx, r)
	if err != nil {
		return "", err
	}
	u := &upgrade{Cluster: c, bundle: b, subscription: in.subscription(b.Package)}
	if u.subscription == nil {
		return "", fmt.Errorf("%s has no Subscription to %s; it has: %s\n"+
			"  install the operator with `hangar run bundle`, or name its namespace with --namespace",
			c.Namespace, b.Package, in.packages())
	}
	// OLM notes in a Subscription what it has installed some seconds after the fact.
	status := u.subscription.Status
	u.installed = cmp.Or(in.operator(status.InstalledCSV), in.operator(status.CurrentCSV))
	if u.installed == nil {
		return "", fmt.Errorf("the Subscription %s has installed nothing yet, so there is nothing to upgrade\n"+
			"  remove it with `hangar cleanup %s`, and install the bundle with `hangar run bundle`",
			u.subscription.Name, b.Package)
	}
	if older := in.operator(u.installed.Spec.Replaces); older != nil && u.installed.Name == b.Name {
		u.installed = older // an upgrade to this bundle was cut short
	}
	served, o, err := u.currentCatalog(ctx, in, r.Reader)
	if err != nil {
		return "", err
	}
	channel, err := u.inject(served, &o, r.Mode)
	if err != nil {
		return "", err
	}
	if _, err := c.group(in, b.CSV, InstallMode{}); err != nil {
		return "", err
	}
	k, err := c.prepare(ctx, in, served, b)
	if err != nil {
		return "", err
	}
	u.oldSpec = u.subscription.Spec.DeepCopy()
	u.oldSource = u.source.DeepCopy()
	if err := u.move(ctx, k, o, channel, r.PullSecret); err != nil {
		return "", u.undo(ctx, err)
	}
	return b.Name, errors.Join(c.dropContent(ctx, b.Package, k.id), c.removeSDKServer(ctx, u.source))
}

// currentCatalog returns the catalog that the operator came from, and picks the source for the new one. A source that
// others may use is left as it is.
func (u *upgrade) currentCatalog(
	ctx context.Context, in inventory, reader catalog.Reader,
) (served *catalog.Catalog, o origin, err error) {
	from := &operatorsv1alpha1.CatalogSource{}
	pkg := u.bundle.Package
	if err := u.Get(ctx, sourceOf(u.subscription), from); err != nil {
		return nil, o, fmt.Errorf("the catalog of the Subscription %s: %w\n"+
			"  remove the operator with `hangar cleanup %s`, and install the bundle with `hangar run bundle`",
			u.subscription.Name, err, pkg)
	} else if o, err = originOf(from); err != nil {
		return nil, o, err
	}
	u.source = from
	if !fromSDK(from) || from.Namespace != u.Namespace || from.Spec.DisplayName != pkg {
		if u.source, err = u.ownSource(in, pkg); err != nil {
			return nil, o, err
		}
		if u.source.UID == "" && from.Namespace == u.Namespace {
			u.source.Spec.Secrets = from.Spec.Secrets
		}
	}
	served = catalog.New()
	if isOurs(from) {
		served, err = u.stored(ctx, from)
		return served, o, err
	}
	if o.index != "" {
		if served, err = reader.Index(ctx, o.index); err != nil {
			return nil, o, err
		}
	}
	for _, earlier := range o.injected {
		b, err := reader.Bundle(ctx, earlier.Image)
		if err == nil {
			// operator-sdk chains the bundles whatever their own edges say.
			err = served.Add(catalog.Semver, b)
		}
		if err != nil {
			return nil, o, fmt.Errorf("rebuilding the catalog of %s: %w", from.Name, err)
		}
	}
	return served, o, nil
}

// inject adds the bundle, and returns the channel in which it follows the installed version.
func (u *upgrade) inject(served *catalog.Catalog, o *origin, mode catalog.Mode) (string, error) {
	b, version := u.bundle, u.installed.Spec.Version.Version
	if len(b.Channels) == 0 {
		b.Channels = []string{cmp.Or(u.subscription.Spec.Channel, served.DefaultChannel(b.Package))}
	}
	channel := b.Channel()
	if slices.Contains(b.Channels, u.subscription.Spec.Channel) {
		channel = u.subscription.Spec.Channel
	}
	p := served.Packages[b.Package]
	if p == nil || p.Bundles[b.Name] == nil || p.Channels[channel] == nil || p.Channels[channel].Entry(b.Name) == nil ||
		!p.Bundles[b.Name].SameObjects(b.Bundle) {
		if err := o.add(served, b, mode); err != nil {
			return "", err
		}
	}
	if u.installed.Name == b.Name || served.Connect(o.mode(mode), channel, u.installed.Name, version, b.Bundle) {
		return channel, nil
	}
	fix := "give it spec.replaces, spec.skips or olm.skipRange for that version, or use --mode semver"
	if b.Version().LTE(version) {
		fix = "OLM does not go back to an older version: remove the operator with `hangar cleanup`, and install this one"
	}
	return "", fmt.Errorf("%s has no edge from the installed %s\n  %s", b.Name, u.installed.Name, fix)
}

func (u *upgrade) move(ctx context.Context, k content, o origin, channel, secret string) error {
	if err := u.publish(ctx, u.source, k, o, secret); err != nil {
		return err
	}
	s := u.subscription
	if s.Spec.Channel != channel {
		u.progressf("following %s into the channel %s", u.bundle.Name, channel)
	}
	if err := u.change(ctx, s, func() {
		s.Spec.CatalogSource = u.source.Name
		s.Spec.CatalogSourceNamespace = u.source.Namespace
		s.Spec.Channel = channel
	}); err != nil {
		return err
	}
	// A plan that the old catalog offered, and that nobody approved, would hold up the new one.
	if offered := s.Status.CurrentCSV; offered != "" && offered != u.installed.Name && offered != u.bundle.Name {
		if err := u.rewind(ctx, offered); err != nil {
			return err
		}
	}
	return u.rollOut(ctx, s, u.bundle.Name)
}

// undo has time of its own, since the upgrade's may be what ran out.
func (u *upgrade) undo(ctx context.Context, cause error) error {
	if u.installed.Name == u.bundle.Name {
		return cause
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Minute)
	defer cancel()
	u.progressf("putting %s and its catalog back", u.installed.Name)
	if err := u.rollBack(ctx); err != nil {
		return fmt.Errorf("%w\nputting %s back failed too: %w", cause, u.installed.Name, err)
	}
	return fmt.Errorf("%w\n  %s and its catalog were put back", cause, u.installed.Name)
}

func (u *upgrade) rollBack(ctx context.Context) error {
	old, s := u.oldSource, u.subscription
	// Once the older version is gone, OLM has finished after all.
	if err := u.Get(ctx, u.key(u.installed.Name), u.installed); err != nil {
		return fmt.Errorf("%w\n  run the upgrade again", err)
	}
	if old.UID != "" {
		if err := u.change(ctx, u.source, func() {
			u.source.Spec = old.Spec
			u.source.Labels = old.Labels
			u.source.Annotations = old.Annotations
		}); err != nil {
			return err
		}
	}
	if err := u.change(ctx, s, func() { s.Spec = u.oldSpec }); err != nil {
		return err
	}
	if old.UID != "" {
		// Until OLM has let go of the new catalog, it would plan the upgrade again.
		if err := u.awaitAddress(ctx, u.source, old.Status.GRPCConnectionState); err != nil {
			return err
		}
	}
	if err := u.rewind(ctx, u.bundle.Name); err != nil {
		return err
	}
	if old.UID == "" && u.source.UID != "" {
		if err := u.remove(ctx, u.source); err != nil {
			return err
		}
	}
	return u.dropContent(ctx, u.bundle.Package, old.Annotations[contentAnnotation])
}

// rewind takes back all that OLM has done to move the Subscription to a ClusterServiceVersion.
func (u *upgrade) rewind(ctx context.Context, from string) error {
	var plans operatorsv1alpha1.InstallPlanList
	if err := u.List(ctx, &plans, client.InNamespace(u.Namespace)); err != nil {
		return err
	}
	for _, plan := range plans.Items {
		if slices.Contains(plan.Spec.ClusterServiceVersionNames, from) {
			if err := u.remove(ctx, &plan); err != nil {
				return err
			}
		}
	}
	if csv := (&operatorsv1alpha1.ClusterServiceVersion{}); u.Get(ctx, u.key(from), csv) == nil {
		if err := u.removeAndAwait(ctx, "ClusterServiceVersion", csv); err != nil {
			return err
		}
	}
	if err := u.reinstall(ctx); err != nil {
		return err
	}
	// OLM writes a Subscription's status over whatever is there, from what it read some seconds before.
	const settled = 5 * time.Second
	s, since := u.subscription, time.Now()
	return u.await(ctx, "the Subscription to stay at "+u.installed.Name, func() (observation, error) {
		if err := u.Get(ctx, u.key(s.Name), s); err != nil {
			return observation{}, err
		}
		planned := s.Status.InstallPlanRef != nil &&
			u.Get(ctx, u.key(s.Status.InstallPlanRef.Name), &operatorsv1alpha1.InstallPlan{}) == nil
		if s.Status.InstalledCSV != from && (s.Status.CurrentCSV != from || planned) {
			return observation{done: time.Since(since) > settled}, nil
		}
		since = time.Now()
		s.Status.CurrentCSV = u.installed.Name
		s.Status.InstalledCSV = u.installed.Name
		s.Status.State = operatorsv1alpha1.SubscriptionStateAtLatest
		s.Status.InstallPlanRef = nil
		s.Status.Install = nil
		s.Status.Conditions = nil
		s.Status.LastUpdated = metav1.Now()
		return observation{message: "OLM keeps moving it to " + from}, u.Status().Update(ctx, s)
	})
}

// reinstall has OLM install the older version again. It would leave that in Replacing forever, with the Deployments as
// its successor had them.
func (u *upgrade) reinstall(ctx context.Context) error {
	csv := u.installed
	if err := u.Get(ctx, u.key(csv.Name), csv); err != nil || csv.Status.Phase != operatorsv1alpha1.CSVPhaseReplacing {
		return err
	}
	if err := u.changeStatus(ctx, csv, func() {
		csv.SetPhase(operatorsv1alpha1.CSVPhasePending, operatorsv1alpha1.CSVReasonNeedsReinstall,
			"the upgrade was taken back", new(metav1.Now()))
	}); err != nil {
		return err
	}
	return u.awaitOperator(ctx, csv.Name)
}
