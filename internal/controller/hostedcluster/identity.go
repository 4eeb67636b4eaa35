package hostedcluster

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/controller/owned"
	"github.com/hangar-project/hangar/internal/controller/report"
	"github.com/hangar-project/hangar/internal/controlplane/clusterspec"
	"github.com/hangar-project/hangar/internal/controlplane/resolve"
	"github.com/hangar-project/hangar/internal/controlplane/state"
)

// An orphan is a control plane whose HostedCluster was removed without it, as Velero and `clusterctl move` do.
type orphan struct {
	namespace *corev1.Namespace
	// hcp is nil if that is gone too. spec is its spec, or the last that worked, or nil.
	hcp  *v1beta1.HostedControlPlane
	spec *v1beta1.HostedControlPlaneSpec
}

func (p *pass) name() string { return client.ObjectKeyFromObject(p.hc).String() }

// findControlPlane looks for the cluster's name on the control planes' namespaces, which also hold their IDs. Nothing
// that a user can write on a HostedCluster leads to another's.
func (p *pass) findControlPlane(ctx context.Context) error {
	p.id = p.hc.Status.Hangar.ID
	var namespaces corev1.NamespaceList
	if err := p.client.List(ctx, &namespaces, client.MatchingFields{byOwner: p.name()}); err != nil {
		return err
	}
	for i := range namespaces.Items {
		if namespace := &namespaces.Items[i]; owned.BelongsTo(namespace, p.hc) {
			return p.use(ctx, namespace)
		}
	}
	if p.id != "" {
		return nil
	}
	for i := range namespaces.Items {
		found, err := p.readOrphan(ctx, &namespaces.Items[i])
		if err != nil {
			return err
		}
		p.orphans = append(p.orphans, found)
	}
	return nil
}

// use makes a namespace, and all that is in it, the cluster's for this pass.
func (p *pass) use(ctx context.Context, namespace *corev1.Namespace) (err error) {
	p.id = owned.ID(namespace)
	p.namespace = namespace
	if p.hcp, err = p.readControlPlane(ctx, namespace.Name); err != nil {
		return err
	}
	roots, err := owned.SecretData(ctx, p.client, p.key(owned.Authorities))
	p.record, _ = state.ReadRecord(roots) // the control plane's status tells of a damaged one
	return err
}

func (p *pass) readControlPlane(ctx context.Context, namespace string) (*v1beta1.HostedControlPlane, error) {
	hcp := &v1beta1.HostedControlPlane{}
	if err := p.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: p.hc.Name}, hcp); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return hcp, nil
}

func (p *pass) readOrphan(ctx context.Context, namespace *corev1.Namespace) (found orphan, err error) {
	found.namespace = namespace
	if found.hcp, err = p.readControlPlane(ctx, namespace.Name); err != nil {
		return found, err
	}
	if found.hcp != nil {
		found.spec = &found.hcp.Spec
		return found, nil
	}
	lastGood, err := owned.ReadLastGood(ctx, p.client, namespace.Name)
	if lastGood != nil {
		found.spec = &lastGood.Spec
	}
	return found, err
}

// completeObject adds the finalizer, the generated IDs and the mark of a cluster that has data. It touches no field
// that the user set.
func (p *pass) completeObject(ctx context.Context) error {
	hc, before := p.hc, p.hc.DeepCopy()
	if hc.DeletionTimestamp != nil {
		return nil
	}
	controllerutil.AddFinalizer(hc, v1beta1.Finalizer)
	if p.lacksInitializedMark() {
		metav1.SetMetaDataAnnotation(&hc.ObjectMeta, v1beta1.InitializedAnnotation, p.name())
	}
	// Both IDs are immutable, so none is made up while it is open whose control plane the cluster gets.
	if len(p.orphans) == 0 {
		resolve.FillIDs(hc, nil)
	} else if only := p.orphans[0]; len(p.orphans) == 1 && only.namespace.DeletionTimestamp == nil {
		resolve.FillIDs(hc, only.spec)
	}
	if equality.Semantic.DeepEqual(before, hc) {
		return nil
	}
	return p.client.Patch(ctx, hc, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (p *pass) lacksInitializedMark() bool {
	return p.hc.Status.Hangar.Initialized && p.hc.DeletionTimestamp == nil &&
		p.hc.Annotations[v1beta1.InitializedAnnotation] != p.name()
}

// markedInitialized reports whether the object had data before it was exported. A backup that it names takes the
// place of that data.
func (p *pass) markedInitialized() bool {
	source, field := clusterspec.RestoreSource(&p.hc.Spec)
	return (source == nil || field == clusterspec.CloneField) && p.hc.Annotations[v1beta1.InitializedAnnotation] == p.name()
}

// initialized reports whether anything says that the cluster has keys and volumes, which must then be found.
func (p *pass) initialized() bool {
	return p.record.Initialized || p.hc.Status.Hangar.Initialized || p.markedInitialized()
}

// adoptOrphan gives a HostedCluster that was created again its control plane. Until that has worked the control plane
// is not the cluster's, and deleting the cluster leaves it alone.
func (p *pass) adoptOrphan(ctx context.Context) error {
	switch {
	case p.id != "":
		return nil
	case len(p.orphans) == 0 && p.markedInitialized():
		return &report.Stalled{Reason: v1beta1.ReasonDataLost, Err: fmt.Errorf(
			"this HostedCluster had a control plane before it was exported, and its namespace is not here; "+
				"nothing was started\n"+
				"  put that namespace back, or name a backup in spec.hangar.restoreFrom; "+
				"for a new, empty cluster, remove the annotation %s",
			v1beta1.InitializedAnnotation)}
	case len(p.orphans) == 0:
		return nil
	case len(p.orphans) > 1:
		return &report.Stalled{Reason: v1beta1.ReasonInvalidConfiguration, Err: fmt.Errorf(
			"the namespaces %s and %s each hold the control plane of an earlier cluster of this name\n  %s",
			p.orphans[0].namespace.Name, p.orphans[1].namespace.Name, "delete the one that you do not want, "+howToDelete)}
	}
	found := p.orphans[0]
	if found.namespace.DeletionTimestamp != nil {
		return waitingFor("the namespace " + found.namespace.Name + ", of an earlier cluster of this name, to go")
	}
	if misfit, err := p.misfit(ctx, found); err != nil {
		return err
	} else if misfit != "" {
		return &report.Stalled{
			Condition: v1beta1.ValidConfiguration, Reason: v1beta1.ReasonInvalidConfiguration, Err: fmt.Errorf(
				"the namespace %s holds the control plane of an earlier cluster of this name, "+
					"which this spec does not fit: %s\n"+
					"  to go on with its data, delete this HostedCluster and create it again as it was; "+
					"to start anew, delete that namespace, %s",
				found.namespace.Name, misfit, howToDelete),
		}
	}
	if err := p.use(ctx, found.namespace); err != nil {
		return err
	}
	log.FromContext(ctx).Info("adopting the control plane of an earlier HostedCluster", "id", p.id)
	p.recorder.Eventf(p.hc, nil, corev1.EventTypeNormal, "Adopted", "Reconcile",
		"it goes on with the control plane in %s", p.namespace.Name)
	return nil
}

const howToDelete = "after you annotate it with " + v1beta1.AllowDeletionAnnotation + "=true"

// misfit names what the spec may not change of an orphan, or is "".
func (p *pass) misfit(ctx context.Context, found orphan) (string, error) {
	if found.hcp == nil {
		now, was := &p.hc.Spec, found.spec
		if was != nil && (now.ClusterID != was.ClusterID || now.InfraID != was.InfraID ||
			!reflect.DeepEqual(clusterspec.ParseNetworks(now.Networking), clusterspec.ParseNetworks(was.Networking))) {
			return "clusterID, infraID and the address ranges are immutable", nil
		}
		return "", nil
	}
	// The schema knows which fields are immutable.
	changed := found.hcp.DeepCopy()
	domain := resolve.ManagementDomain(p.hc, found.spec)
	changed.Spec.ClusterSettings = resolve.ControlPlane(p.hc, found.spec.Hangar.Release, p.inputs.SignIn, "",
		domain).ClusterSettings
	err := p.Live.Update(ctx, changed, client.DryRunAll)
	if apierrors.IsInvalid(err) {
		return err.Error(), nil
	}
	return "", err
}

// namespaceNames are HyperShift's name for the control plane's namespace, if that fits, and one that no other cluster
// can have. Both are the same at each try, so that a cluster never gets two.
func (p *pass) namespaceNames() []string {
	usual := p.hc.Namespace + "-" + strings.ReplaceAll(p.hc.Name, ".", "-")
	suffix := owned.Digest([]byte(p.hc.UID))[:12]
	unique := fmt.Sprintf("%.*s-%s", validation.DNS1123LabelMaxLength-len(suffix)-1, usual, suffix)
	if len(usual) > validation.DNS1123LabelMaxLength {
		return []string{unique}
	}
	return []string{usual, unique}
}

// ensureNamespace is where a new control plane gets its ID: the namespace's label is its first stored copy.
func (p *pass) ensureNamespace(ctx context.Context) (err error) {
	if p.namespace != nil && p.namespace.DeletionTimestamp != nil {
		return &report.Waiting{
			Reason:  v1beta1.ReasonDeleting,
			Message: fmt.Sprintf("the control plane's namespace %s is being deleted", p.namespace.Name),
		}
	}
	if p.namespace != nil {
		return nil
	}
	if err := p.claimNamespace(ctx); err != nil || p.namespace != nil {
		return err
	}
	id := p.id
	if id == "" {
		id = state.NewID()
	}
	for _, name := range p.namespaceNames() {
		namespace := &corev1.Namespace{ObjectMeta: p.ownedMeta(id, client.ObjectKey{Name: name})}
		namespace.Labels[v1beta1.PodSecurityLabel] = "restricted"
		namespace.Annotations[v1beta1.ClusterUIDAnnotation] = string(p.hc.UID)
		err = p.client.Create(ctx, namespace)
		if err == nil {
			log.FromContext(ctx).Info("made the control plane's namespace", "id", id, "controlPlaneNamespace", name)
			p.id = id
			p.namespace = namespace
			return nil
		}
		if !apierrors.IsAlreadyExists(err) {
			break
		}
		// An earlier create may have succeeded although its answer was lost.
		existing := &corev1.Namespace{}
		if err := p.Live.Get(ctx, client.ObjectKey{Name: name}, existing); client.IgnoreNotFound(err) != nil {
			return err
		}
		if owned.ID(existing) != "" && owned.BelongsTo(existing, p.hc) {
			return p.use(ctx, existing)
		}
	}
	return fmt.Errorf("making the control plane's namespace: %w", err)
}

// key names an object in the control plane's namespace.
func (p *pass) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.namespace.Name, Name: name}
}

func (p *pass) ownedMeta(id string, key client.ObjectKey) metav1.ObjectMeta {
	m := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
	owned.Mark(&m, id)
	metav1.SetMetaDataAnnotation(&m, v1beta1.ClusterAnnotation, p.name())
	return m
}
