package clusterapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/platform"
)

// A machineTemplate is the part that all providers' templates share.
type machineTemplate struct {
	Spec   templateSpec `json:"spec"`
	Status struct {
		Capacity corev1.ResourceList `json:"capacity"`
	} `json:"status"`
}

type templateSpec struct {
	Template struct {
		Metadata clusterv1.ObjectMeta `json:"metadata,omitzero"`
		Spec     json.RawMessage      `json:"spec"`
	} `json:"template"`
}

// revision names all that a machine cannot change once it is made.
func (p *pool) revision(t template) string {
	return platform.Digest(t.kind.Kind, t.name, t.spec, t.failureDomain, p.Format)[:8]
}

func (p *pool) templateName(t template) string {
	return cmp.Or(t.name, strings.TrimRight(fmt.Sprintf("%.50s", p.Name), "-.")+"-"+platform.Digest(p.id(), p.revision(t))[:8])
}

// Prepare reads the pool's template, which it first makes unless that is the user's.
func (p *pool) Prepare(ctx context.Context, _ func(string)) (err error) {
	if p.wanted, err = p.template(p.of, p.Pool); err != nil {
		return err
	}
	kind := p.wanted.kind
	object, err := p.blank(ctx, kind)
	if err == nil {
		err = p.client.Get(ctx, p.key(p.templateName(p.wanted)), object)
	}
	if apierrors.IsNotFound(err) && p.wanted.spec == nil {
		return platform.Invalid("spec.platform.clusterAPI.machineTemplateRef",
			fmt.Sprintf("there is no %s called %s", kind.Kind, p.wanted.name), "create it in the pool's namespace")
	}
	if apierrors.IsNotFound(err) {
		err = p.makeTemplate(ctx, object)
	}
	if err != nil {
		return p.explain("preparing the "+kind.Kind, err)
	}
	return json.Unmarshal(encode(object).Raw, &p.prepared)
}

func (p *pool) makeTemplate(ctx context.Context, object *unstructured.Unstructured) error {
	var cluster clusterv1.Cluster
	if err := p.client.Get(ctx, p.key(p.of.InfraID), &cluster); err != nil {
		return err
	}
	var spec templateSpec
	spec.Template.Spec = encode(p.wanted.spec).Raw
	if err := fill(object, ownedBy(p.meta(p.templateName(p.wanted)), clusterv1.ClusterKind, &cluster), spec); err != nil {
		return err
	}
	return p.create(ctx, object)
}

// Capacity implements platform.Sized.
func (p *pool) Capacity() corev1.ResourceList {
	if p.prepared.Status.Capacity != nil {
		return p.prepared.Status.Capacity
	}
	return p.wanted.capacity
}

// Sync deletes the templates of earlier specs.
func (p *pool) Sync(ctx context.Context, _ []platform.Server) (map[string]string, error) {
	t, err := p.template(p.of, p.Pool)
	if err != nil {
		return nil, err
	}
	return nil, p.deleteTemplates(ctx, t, p.templateName(t))
}

func (p *pool) Destroy(ctx context.Context) error {
	servers, err := p.List(ctx, nil)
	if len(servers) > 0 {
		return fmt.Errorf("the Machine %s is still there", servers[0].Name)
	}
	if err != nil {
		return err
	}
	// It names its kind even if the spec is incomplete.
	t, _ := p.template(p.of, p.Pool)
	return p.deleteTemplates(ctx, t, "")
}

func (p *pool) deleteTemplates(ctx context.Context, t template, keep string) error {
	if t.name != "" || t.kind.Empty() {
		return nil
	}
	blank, err := p.blank(ctx, t.kind)
	var list unstructured.UnstructuredList
	if err == nil {
		list.SetGroupVersionKind(blank.GroupVersionKind())
		err = p.client.List(ctx, &list, p.selector()...)
	}
	for _, old := range list.Items {
		if old.GetName() != keep && p.owns(&old) {
			err = errors.Join(err, client.IgnoreNotFound(p.client.Delete(ctx, &old)))
		}
	}
	if isAbsent(err) {
		return nil
	}
	return p.explain("deleting old templates", err)
}
