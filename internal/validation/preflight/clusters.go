package preflight

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/distro"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/release"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/validation"
)

const releaseField = "spec.release.image"

// A fieldSet has some fields as true, and their parents as false.
type fieldSet map[string]bool

func fieldsOf(problems problem.List) fieldSet {
	fields := fieldSet{}
	for _, p := range problems {
		fields[p.Field] = true
		for _, parent := range parentsOf(p.Field) {
			if _, listed := fields[parent]; !listed {
				fields[parent] = false
			}
		}
	}
	return fields
}

func parentsOf(field string) (parents []string) {
	for i := range len(field) {
		if field[i] == '.' {
			parents = append(parents, field[:i])
		}
	}
	return parents
}

// isFaulty reports whether the schema objects to a field, to a part of it or to one of its parents.
func (d *declared[T]) isFaulty(field string) bool {
	_, listed := d.faulty[field]
	return listed || slices.ContainsFunc(parentsOf(field), func(parent string) bool { return d.faulty[parent] })
}

// locate drops what only repeats the schema's objection to the same field.
func (d *declared[T]) locate(problems ...problem.Problem) (located problem.List) {
	for _, p := range problems {
		p.Field = d.rename.Replace(p.Field)
		p.Cause = d.rename.Replace(p.Cause)
		if !d.isFaulty(p.Field) {
			located = append(located, d.from.Locate(p)...)
		}
	}
	return located
}

func (d *declared[T]) errors(field string, errs ...error) problem.List {
	var found problem.List
	for _, err := range errs {
		if list, isList := err.(problem.List); isList { //nolint:errorlint // a wrapped list has words in front that must stay
			for _, p := range list {
				found.Add(field, p.Error(), "")
			}
		} else if err != nil {
			found.Add(field, err.Error(), "")
		}
	}
	return d.locate(found...)
}

// canResolve reports whether a release can be looked up, and else what is wrong with its name.
func canResolve[T any](c *checker, d *declared[T], image string) (bool, problem.List) {
	if _, err := release.ParseSource(image); err != nil || c.Offline || d.isFaulty(releaseField) {
		return false, d.errors(releaseField, err)
	}
	c.Progress("checking " + image)
	return true, nil
}

// checkPool returns its release, if that was read.
func (c *checker) checkPool(
	ctx context.Context, d *declared[v1beta1.NodePool], requests map[string]pin.Request,
) (read v1beta1.WorkerRelease) {
	pool := d.object
	custom, inputs, _ := references.ReadPoolConfig(ctx, pool, c.lookup(pool.Namespace)) // this lookup cannot fail
	result := validation.Pool(&pool.Spec, c.platforms)
	problems := d.locate(append(result.Problems(), inputs.Malformed...)...)
	addNotes(c, d, inputs.Absent, result.Ignored)
	request, hasCluster := requests[identity("", pool.Namespace, pool.Spec.ClusterName)]
	if !hasCluster {
		c.Unchecked = append(c.Unchecked,
			d.locate(problem.Problem{
				Field: "spec.clusterName",
				Cause: fmt.Sprintf("HostedCluster %s/%s is not among these objects", pool.Namespace, pool.Spec.ClusterName),
			})...)
	}
	request.Image = pool.Spec.Release.Image
	ok, wrongName := canResolve(c, d, request.Image)
	problems = append(problems, wrongName...)
	if ok {
		found := c.Resolver.CheckPool(ctx, request, &pool.Spec, c.platforms.Traits(&pool.Spec).BootImage)
		read = found.Release
		problems = append(problems, d.locate(references.NeedsCoreOS(custom, read)...)...)
		problems = slices.Concat(problems, d.errors("spec.arch", found.Architecture), d.errors(releaseField, found.Images...))
	}
	// A pool that shares its cluster's release need not repeat what is wrong with that.
	for _, p := range problems {
		if p.Field != releaseField || !slices.ContainsFunc(c.Problems, func(told problem.Problem) bool {
			return told.Cause == p.Cause && told.File == p.File
		}) {
			c.Problems = append(c.Problems, p)
		}
	}
	return read
}

// lookup finds Secrets and ConfigMaps among the objects that are being checked.
func (c *checker) lookup(namespace string) references.Lookup {
	return func(_ context.Context, kind, name string) (map[string][]byte, error) {
		if data, ok := c.data[identity(kind, namespace, name)]; ok {
			return data, nil
		}
		return nil, references.ErrAbsent
	}
}

// addNotes notes what is not wrong, but should be known.
func addNotes[T any](c *checker, d *declared[T], absent problem.List, ignored []string) {
	for _, p := range absent {
		c.Unchecked = append(c.Unchecked,
			d.locate(problem.Problem{
				Field: p.Field, Cause: strings.Replace(p.Cause, "does not exist", "is not among these objects", 1),
			})...)
	}
	for _, one := range ignored {
		field, why, _ := strings.Cut(one, " ")
		c.Ignored = append(c.Ignored,
			d.locate(problem.Problem{Field: field, Cause: strings.TrimSpace("Hangar does not act on it " + why)})...)
	}
}

func (c *checker) checkClusters(ctx context.Context) error {
	requests := map[string]pin.Request{}
	inputs := make([]references.Inputs, len(c.clusters))
	for i, d := range c.clusters {
		var err error
		if inputs[i], err = c.checkCluster(ctx, d); err != nil {
			return err
		}
		requests[identity("", d.object.Namespace, d.object.Name)] = resolve.NewRequest(d.object, inputs[i])
	}
	releases := map[*v1beta1.NodePool]v1beta1.WorkerRelease{}
	for _, d := range c.pools {
		releases[d.object] = c.checkPool(ctx, d, requests)
	}
	for i, d := range c.clusters {
		c.checkPlatform(ctx, d, inputs[i], releases)
	}
	return nil
}

func (c *checker) environment() validation.Environment {
	return validation.Environment{
		Platforms:     c.platforms,
		Runtime:       c.Resolver.Runtime,
		AllowedEgress: c.Resolver.AllowedEgress,
		EgressUnknown: !c.KnowsEgress,
	}
}

// checkCluster returns what the cluster's spec names, as far as that is among the objects.
func (c *checker) checkCluster(ctx context.Context, d *declared[v1beta1.HostedCluster]) (references.Inputs, error) {
	hc := d.object
	inputs, found, err := references.ReadInputs(ctx, hc, c.lookup(hc.Namespace))
	if err != nil {
		return inputs, err
	}
	pinned, releaseProblems := c.readRelease(ctx, d, resolve.NewRequest(hc, inputs))
	result := validation.Cluster(hc, pinned, c.environment())
	if pinned.Image == "" && !strings.HasPrefix(hc.Spec.Release.Image, release.BuiltinPrefix) {
		c.qualify(hc, result.Ignored)
	}
	if distro.Of(pinned).UsesOAuth(&hc.Spec.ClusterSettings) {
		_, signIn, _ := references.ReadSignIn(ctx, hc, c.lookup(hc.Namespace)) // this lookup cannot fail
		found.Malformed = append(found.Malformed, signIn.Malformed...)
		found.Absent = append(found.Absent, signIn.Absent...)
	}
	c.Problems = slices.Concat(c.Problems, d.locate(result.Problems()...), d.locate(found.Malformed...), releaseProblems)
	if !c.KnowsEgress && len(hc.Spec.Hangar.Egress.AllowedCIDRs) > 0 {
		unknown := problem.Problem{
			Field: "spec.hangar.egress.allowedCIDRs", Cause: "the management side's --allowed-egress-cidrs are not known here",
		}
		c.Unchecked = append(c.Unchecked, d.locate(unknown)...)
	}
	if version, builtin := strings.CutPrefix(hc.Spec.Release.Image, release.BuiltinPrefix); builtin {
		pinned.KubernetesVersion = version
	}
	if past := validation.EndOfLife(pinned, time.Now()); past != "" {
		c.Warnings = append(c.Warnings, d.locate(problem.Problem{Field: releaseField, Cause: past})...)
	}
	addNotes(c, d, found.Absent, result.Ignored)
	return inputs, nil
}

// readRelease returns a zero release if it was not read, or could not be.
func (c *checker) readRelease(
	ctx context.Context, d *declared[v1beta1.HostedCluster], request pin.Request,
) (v1beta1.PinnedRelease, problem.List) {
	if ok, problems := canResolve(c, d, request.Image); !ok {
		return v1beta1.PinnedRelease{}, problems
	}
	pinned, errs := c.Resolver.CheckRelease(ctx, request, c.Progress)
	return ptr.Deref(pinned, v1beta1.PinnedRelease{}), d.errors(releaseField, errs...)
}

// qualify marks the ignored fields that a release which has not been read may yet give a meaning to.
func (c *checker) qualify(hc *v1beta1.HostedCluster, ignored []string) {
	var fullest v1beta1.PinnedRelease
	for _, name := range append(release.OpenShiftPrograms(), release.OLMPrograms()...) {
		fullest.Programs = append(fullest.Programs, v1beta1.Program{Name: name})
	}
	anyway := validation.Cluster(hc, fullest, c.environment()).Ignored
	for i, field := range ignored {
		if !slices.Contains(anyway, field) {
			ignored[i] += " unless the release is " + distro.Of(fullest).Traits().Name
		}
	}
}
