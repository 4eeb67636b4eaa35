// Package preflight finds, with no management side, what a management side would find wrong with
// some objects. It has no rules of its own: they are the CRDs', package validation's and the platforms'.
package preflight

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	hangarv1 "github.com/hangar-project/hangar/api/hangar/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1alpha1"
	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controlplane/references"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/fleet"
	"github.com/hangar-project/hangar/internal/kinds"
	"github.com/hangar-project/hangar/internal/lib/problem"
	"github.com/hangar-project/hangar/internal/lib/userfile"
	"github.com/hangar-project/hangar/internal/platform"
	"github.com/hangar-project/hangar/internal/platform/supported"
	"github.com/hangar-project/hangar/internal/release/mirrorset"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/validation"
)

// Options say how far a check goes.
type Options struct {
	// Resolver is given the mirror sets among the objects.
	Resolver *pin.Resolver
	// Offline skips all that needs a registry.
	Offline bool
	// KnowsEgress says that the Resolver has the ranges that the management side lets a spec open.
	KnowsEgress bool
	// AskCloud has each platform asked about what the objects name there.
	AskCloud bool
	// Namespace is for objects that name none.
	Namespace string
	Progress  func(message string)
}

// A Report is all that a check found.
type Report struct {
	// Checked names the objects that were looked at, as Kind namespace/name.
	Checked  []string     `json:"checked"`
	Problems problem.List `json:"problems"`
	// Warnings are about what would work, and is unwise.
	Warnings problem.List `json:"warnings,omitempty"`
	// Ignored are the fields that Hangar would not act on.
	Ignored problem.List `json:"ignored"`
	// Unchecked is what could not be validated from these objects alone.
	Unchecked problem.List `json:"unchecked"`
}

type checker struct {
	platforms platform.Platforms
	Options
	Report
	definitions []*apiextensionsv1.CustomResourceDefinition
	schemas     map[string]schema

	seen     map[string]userfile.Document
	data     map[string]map[string][]byte
	clusters []*declared[v1beta1.HostedCluster]
	pools    []*declared[v1beta1.NodePool]
}

// A declared object comes with the document that it is from.
type declared[T any] struct {
	object *T
	from   userfile.Document
	// rename turns a field of the object into one of the document, where that is the short form.
	rename *strings.Replacer
	// faulty has the fields that have a problem already.
	faulty fieldSet
}

// Check looks at all the documents together, since they name each other.
func Check(ctx context.Context, documents []userfile.Document, o Options) (Report, error) {
	c := &checker{
		platforms: supported.Platforms(),
		Options:   o,
		schemas:   map[string]schema{},
		seen:      map[string]userfile.Document{},
		data:      map[string]map[string][]byte{},
	}
	c.Report = Report{Checked: []string{}, Problems: problem.List{}, Ignored: problem.List{}, Unchecked: problem.List{}}
	var err error
	if c.definitions, err = kinds.Definitions(); err != nil {
		return c.Report, err
	}
	for _, d := range documents {
		if err := c.read(ctx, d); err != nil {
			return c.Report, err
		}
	}
	if err := c.checkClusters(ctx); err != nil {
		return c.Report, err
	}
	for _, list := range []problem.List{c.Problems, c.Warnings, c.Ignored, c.Unchecked} {
		slices.SortStableFunc(list, func(a, b problem.Problem) int {
			return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
		})
	}
	return c.Report, context.Cause(ctx)
}

func identity(kind, namespace, name string) string { return kind + " " + namespace + "/" + name }

func (c *checker) read(ctx context.Context, d userfile.Document) error {
	group, _, _ := strings.Cut(d.APIVersion, "/")
	definition := slices.IndexFunc(c.definitions, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		// Other projects have a Backup too.
		return strings.EqualFold(crd.Spec.Names.Kind, d.Kind) &&
			(crd.Spec.Group != hangarv1.GroupVersion.Group || strings.Contains(group, "hangar") ||
				strings.Contains(group, "hypershift"))
	})
	isData := d.Kind == references.Secret || d.Kind == references.ConfigMap
	switch {
	case d.APIVersion == "" || d.Kind == "":
		c.Problems = append(c.Problems, d.RequireIdentity()...)
	case mirrorset.Is(d):
		rules, problems := mirrorset.Rules(d)
		c.Checked = append(c.Checked, d.Kind+" "+d.Name)
		c.Problems = append(c.Problems, problems...)
		c.Resolver.Registry.Mirrors = append(c.Resolver.Registry.Mirrors, rules...)
	case definition < 0 && group == v1beta1.GroupVersion.Group:
		c.Problems = append(c.Problems,
			d.Problem("kind", fmt.Sprintf("Hangar has no kind %q", d.Kind),
				"write HostedCluster, NodePool or OpenShiftCluster")...)
	case definition < 0 && group == hangarv1.GroupVersion.Group:
		c.Problems = append(c.Problems,
			d.Problem("kind", fmt.Sprintf("Hangar has no kind %q", d.Kind), "write Backup, ClientCertificate or Rollout")...)
	case d.Kind == "Namespace":
	case definition < 0 && !isData:
		c.Unchecked = append(c.Unchecked, d.Problem("kind", d.Kind+" is not one of Hangar's kinds", "")...)
	case !c.register(&d):
	case isData:
		c.readData(d)
	default:
		return c.readOwn(ctx, d, c.definitions[definition])
	}
	return nil
}

// register gives a document its namespace, and reports whether it is a new object with a name.
func (c *checker) register(d *userfile.Document) bool {
	d.Namespace = cmp.Or(d.Namespace, c.Namespace)
	id := identity(d.Kind, d.Namespace, d.Name)
	problems := d.RequireIdentity()
	if first, repeated := c.seen[id]; repeated && problems == nil {
		problems = d.Problem("metadata.name", fmt.Sprintf("%s is also at %s:%d", id, first.File, first.Line("")),
			"remove or rename one")
	}
	c.Problems = append(c.Problems, problems...)
	if problems == nil {
		c.seen[id], c.Checked = *d, append(c.Checked, id)
	}
	return problems == nil
}

func (c *checker) readData(d userfile.Document) {
	var object runtime.Object = &corev1.Secret{}
	if d.Kind == references.ConfigMap {
		object = &corev1.ConfigMap{}
	}
	problems := d.Decode(object)
	for i, p := range problems {
		if strings.Contains(p.Cause, "base64") {
			problems[i] = d.Problem("data", "a value is not base64", "encode it, or put it under stringData")[0]
		}
	}
	c.Problems = append(c.Problems, problems...)
	if problems == nil {
		c.data[identity(d.Kind, d.Namespace, d.Name)] = references.Data(object)
	}
}

func (c *checker) readOwn(
	ctx context.Context, d userfile.Document, definition *apiextensionsv1.CustomResourceDefinition,
) error {
	kind := definition.Spec.Names.Kind
	apiVersion := definition.Spec.Group + "/" + definition.Spec.Versions[0].Name
	if d.Kind != kind {
		c.Problems = append(c.Problems, d.Problem("kind", fmt.Sprintf("Hangar has no kind %q", d.Kind), "write "+kind)...)
		return nil
	}
	if d.APIVersion != apiVersion {
		fix := "write " + apiVersion
		if d.Kind == "NodePool" && d.APIVersion == v1alpha1.GroupVersion.String() {
			fix += "; rename spec.nodeCount to spec.replicas; and set spec.clusterName, spec.release.image, " +
				"spec.platform.type: None and spec.management.upgradeType: InPlace"
		}
		c.Problems = append(c.Problems,
			d.Problem("apiVersion", fmt.Sprintf("Hangar does not serve %s in %q", kind, d.APIVersion), fix)...)
		return nil
	}
	s, ok := c.schemas[kind]
	if !ok {
		var err error
		if s, err = newSchema(definition); err != nil {
			return err
		}
		c.schemas[kind] = s
	}
	admit := func(into interface{ SetNamespace(string) }) fieldSet {
		problems := d.Locate(s.admit(ctx, d.JSON, d.Namespace, into)...)
		into.SetNamespace(d.Namespace)
		c.Problems = append(c.Problems, problems...)
		return fieldsOf(problems)
	}
	same := strings.NewReplacer()
	switch kind {
	case "HostedCluster":
		hc := &v1beta1.HostedCluster{}
		c.clusters = append(c.clusters, &declared[v1beta1.HostedCluster]{hc, d, same, admit(hc)})
	case "NodePool":
		pool := &v1beta1.NodePool{}
		c.pools = append(c.pools, &declared[v1beta1.NodePool]{pool, d, same, admit(pool)})
	case "OpenShiftCluster":
		short := &v1alpha1.OpenShiftCluster{}
		faulty := admit(short)
		hc, pool := resolve.Expand(short, c.Resolver.DefaultRelease(), c.Resolver.Architecture)
		rename := strings.NewReplacer("networking.clusterNetwork[0]", "podCIDR", "networking.serviceNetwork[0]",
			"serviceCIDR", "clusterNetwork[0]", "podCIDR", "spec.channel", "spec.release.channel")
		c.clusters = append(c.clusters, &declared[v1beta1.HostedCluster]{hc, d, rename, faulty})
		c.pools = append(c.pools, &declared[v1beta1.NodePool]{pool, d, rename, faulty})
	case "Backup":
		b := &hangarv1.Backup{}
		declaration := &declared[hangarv1.Backup]{b, d, same, admit(b)}
		c.Problems = append(c.Problems,
			declaration.locate(validation.BackupTarget("spec", b.Spec.BackupTarget, c.Resolver.Runtime)...)...)
	case "Rollout":
		r := &hangarv1.Rollout{}
		declaration := &declared[hangarv1.Rollout]{r, d, same, admit(r)}
		c.Problems = append(c.Problems, declaration.locate(fleet.Validate(&r.Spec)...)...)
	case "ClientCertificate":
		admit(&hangarv1.ClientCertificate{})
	default:
		c.Problems = append(c.Problems, d.Problem("kind", "Hangar writes each "+kind+" itself", "declare a HostedCluster")...)
	}
	return nil
}
