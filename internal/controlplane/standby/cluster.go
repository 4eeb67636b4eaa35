package standby

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/statefile"
)

const (
	// recordLabel has the ID of the standby whose record a Secret holds.
	recordLabel = "hangar.dev/standby"
	recordKey   = "standby.json"
)

// InCluster is the Place on Kubernetes, with the records in Hangar's own namespace. The client must not read from a cache.
// A pod cannot move, so each standby gets the namespace that its cluster will keep.
func InCluster(c client.Client, namespace string) Place { return inCluster{c, namespace} }

type inCluster struct {
	client client.Client
	own    string
}

func (c inCluster) secret(id string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: c.own, Name: c.namespace(id), Labels: map[string]string{recordLabel: id},
	}}
}

func (c inCluster) ids(ctx context.Context) (ids []string, _ error) {
	var secrets corev1.SecretList
	err := c.client.List(ctx, &secrets, client.InNamespace(c.own), client.HasLabels{recordLabel})
	for _, s := range secrets.Items {
		ids = append(ids, s.Labels[recordLabel])
	}
	return ids, err
}

func (c inCluster) get(ctx context.Context, id string) (*record, error) {
	secret := c.secret(id)
	if err := c.client.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	r, err := statefile.Decode[record](secret.Data[recordKey])
	if err != nil {
		return nil, err
	}
	return &r, nil
}

func (c inCluster) put(ctx context.Context, r *record) error {
	data, err := statefile.Encode(r)
	if err != nil {
		return err
	}
	secret := c.secret(r.id())
	secret.Data = map[string][]byte{recordKey: data}
	if err := c.client.Update(ctx, secret); err == nil || client.IgnoreNotFound(err) != nil {
		return err
	}
	return c.client.Create(ctx, secret)
}

func (c inCluster) forget(ctx context.Context, id string) error {
	return client.IgnoreNotFound(c.client.Delete(ctx, c.secret(id)))
}

func (inCluster) namespace(id string) string { return "hangar-standby-" + id }

func (c inCluster) open(ctx context.Context, id string) error {
	return client.IgnoreAlreadyExists(c.client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:   c.namespace(id),
		Labels: map[string]string{v1beta1.ControlPlaneLabel: id, v1beta1.PodSecurityLabel: "restricted"},
		// The cluster that takes it removes this.
		Annotations: map[string]string{v1beta1.AllowDeletionAnnotation: "true"},
	}}))
}

func (c inCluster) close(ctx context.Context, id string) error {
	return client.IgnoreNotFound(c.client.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.namespace(id)}}))
}

func (c inCluster) runsForCluster(ctx context.Context, id string) (bool, error) {
	var planes v1beta1.HostedControlPlaneList
	err := c.client.List(ctx, &planes, client.InNamespace(c.namespace(id)))
	return len(planes.Items) > 0, err
}

func (c inCluster) state(ctx context.Context, id string) (string, error) {
	var pods corev1.PodList
	err := c.client.List(ctx, &pods, client.InNamespace(c.namespace(id)))
	unready := func(pod corev1.Pod) bool {
		return !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
	}
	if len(pods.Items) == 0 || slices.ContainsFunc(pods.Items, unready) {
		return starting, err
	}
	return running, nil
}
