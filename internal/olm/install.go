package olm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/olm/catalog"
	"github.com/hangar-project/hangar/internal/release"
)

// A Request is a bundle to install, or to upgrade to.
type Request struct {
	Reader catalog.Reader
	Bundle string
	// Mode is empty for the default one.
	Mode catalog.Mode
	// PullSecret names a Secret with which OLM pulls what it has to unpack.
	PullSecret string
	// These two are for a first install only.
	Index       string
	InstallMode InstallMode
}

// Install installs a bundle's operator, and returns its name once it runs. Run again, it goes on where it stopped.
func (c *Cluster) Install(ctx context.Context, r Request) (string, error) {
	in, b, err := c.begin(ctx, r)
	if err != nil {
		return "", err
	}
	o := origin{index: IndexOf(r.Index)}
	served := catalog.New()
	if o.index != "" {
		if served, err = r.Reader.Index(ctx, o.index); err != nil {
			return "", err
		}
	}
	if err := o.add(served, b, r.Mode); err != nil {
		return "", err
	}
	k, err := c.prepare(ctx, in, served, b)
	if err != nil {
		return "", err
	}
	source, err := c.ownSource(in, b.Package)
	if err != nil {
		return "", err
	}
	subscription := in.subscription(b.Package)
	if subscription != nil && (sourceOf(subscription) != c.key(source.Name) || source.Annotations[contentAnnotation] != k.id) {
		return "", fmt.Errorf("%s already has the Subscription %s to %s\n"+
			"  upgrade it with `hangar run bundle-upgrade`, or remove it with `hangar cleanup %[3]s`",
			c.Namespace, subscription.Name, b.Package)
	}
	group, err := c.group(in, b.CSV, r.InstallMode)
	if err != nil {
		return "", err
	}

	err = c.publish(ctx, source, k, o, r.PullSecret)
	if err == nil && group != nil {
		c.progressf("creating OperatorGroup %s, for %s", group.Name, watching(group.Spec.TargetNamespaces))
		err = c.Create(ctx, group)
	}
	if err == nil && subscription == nil {
		subscription = &operatorsv1alpha1.Subscription{
			ObjectMeta: c.meta(name(b.Name, "-sub"), b.Package), Spec: &operatorsv1alpha1.SubscriptionSpec{
				Package:                b.Package,
				Channel:                b.Channel(),
				StartingCSV:            b.Name,
				InstallPlanApproval:    operatorsv1alpha1.ApprovalManual,
				CatalogSource:          source.Name,
				CatalogSourceNamespace: source.Namespace,
			},
		}
		c.progressf("creating Subscription %s", subscription.Name)
		err = c.Create(ctx, subscription)
	}
	if err == nil {
		err = c.rollOut(ctx, subscription, b.Name)
	}
	if err != nil {
		return "", fmt.Errorf("%w\n  what was made is kept: run this again to go on, or remove it with `hangar cleanup %s`",
			err, b.Package)
	}
	return b.Name, c.dropContent(ctx, b.Package, k.id)
}

func (c *Cluster) begin(ctx context.Context, r Request) (inventory, *catalog.Addition, error) {
	in, err := c.takeInventory(ctx)
	if err != nil {
		return in, nil, err
	}
	b, err := r.Reader.Bundle(ctx, r.Bundle)
	if err != nil || b.Inline() {
		return in, b, err
	}
	if b.Image == "" {
		return in, nil, fmt.Errorf("the objects of %s take more than the %d KiB that fit an InstallPlan\n"+
			"  push it as an image, which OLM can unpack", r.Bundle, catalog.MaxInline>>10)
	}
	c.progressf("warning: the objects of %s do not fit an InstallPlan, so OLM unpacks its image in a Job, which takes a worker",
		b.Name)
	return in, b, nil
}

// add injects a bundle, by default in the mode of the one before it.
func (o *origin) add(to *catalog.Catalog, b *catalog.Addition, mode catalog.Mode) error {
	o.injected = append(o.injected, injection{b.Source, o.mode(mode)})
	return to.Add(o.mode(mode), b)
}

func (o *origin) mode(given catalog.Mode) catalog.Mode {
	n := len(o.injected)
	if n > 0 && given == "" && (o.injected[n-1].Mode == catalog.Semver || o.injected[n-1].Mode == catalog.Replaces) {
		return o.injected[n-1].Mode
	}
	return cmp.Or(given, catalog.DefaultMode(o.index != ""))
}

// prepare cuts a catalog down to what a bundle can draw on, and checks that OLM can install it from that.
func (c *Cluster) prepare(ctx context.Context, in inventory, all *catalog.Catalog, b *catalog.Addition) (content, error) {
	served := all.Around(b.Package)
	if err := served.Validate(); err != nil {
		return content{}, err
	}
	if err := c.checkNeeds(ctx, in, served, b); err != nil {
		return content{}, err
	}
	k, err := newContent(b.Package, served)
	if err != nil {
		return k, err
	}
	return k, c.checkServer(k)
}

// checkNeeds refuses a dependency that nothing in OLM's sight meets. Of catalogs that others serve, only OLM can tell.
func (c *Cluster) checkNeeds(ctx context.Context, in inventory, served *catalog.Catalog, b *catalog.Addition) error {
	unmet := slices.DeleteFunc(b.Needs(), func(need catalog.Need) bool {
		return served.Meets(need) || slices.ContainsFunc(in.operators,
			func(csv operatorsv1alpha1.ClusterServiceVersion) bool { return catalog.Installed(&csv).Meets(need) })
	})
	if len(unmet) == 0 {
		return nil
	}
	sources := slices.Clone(in.sources)
	for _, global := range []string{release.OLMCatalogNamespace, "olm"} {
		list := (&operatorsv1alpha1.CatalogSourceList{})
		if global != c.Namespace && c.List(ctx, list, client.InNamespace(global)) == nil {
			sources = append(sources, list.Items...)
		}
	}
	var foreign []string
	for _, source := range sources {
		if !isOurs(&source) {
			foreign = append(foreign, source.Name)
		} else if other, err := c.stored(ctx, &source); err == nil {
			unmet = slices.DeleteFunc(unmet, other.Meets)
		}
	}
	var found problem.List
	for _, need := range unmet {
		if foreign != nil {
			c.progressf("warning: %s needs %s, which OLM will have to find in %s", b.Name, need, strings.Join(foreign, " or "))
		} else {
			found.Add(b.Name, "it needs "+need.String()+", which no operator in "+c.Namespace+" and no catalog provides",
				"install an operator that does first, or give an index that has one with --index-image")
		}
	}
	return found.Err()
}
