package nodegroup

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/guest/cache"
)

// An object is a MachineSet or a Machine, with the fields that the autoscaler reads.
type object struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas   *int32                `json:"replicas,omitempty"`
		Selector   *metav1.LabelSelector `json:"selector,omitempty"`
		ProviderID string                `json:"providerID,omitempty"`
	} `json:"spec"`
	Status struct {
		NodeRef corev1.LocalObjectReference `json:"nodeRef,omitzero"`
	} `json:"status,omitzero"`
}

type mirror struct {
	cluster *cache.Cluster
	Group
}

// members are the labels of a set's machines. A pool's name may be too long for one.
func (g Group) members() map[string]string {
	return map[string]string{setLabel: fmt.Sprintf("%.16x", sha256.Sum256([]byte(g.Name)))}
}

func (m mirror) objects(resource string) dynamic.ResourceInterface {
	return m.cluster.Dynamic.Resource(version().WithResource(resource)).Namespace(plan.AutoscalingNamespace)
}

// write creates an object that has no version yet, and otherwise updates that version.
func (m mirror) write(ctx context.Context, kind string, o *object) error {
	o.SetGroupVersionKind(version().WithKind(kind))
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		return err
	}
	api, written := m.objects(strings.ToLower(kind)+"s"), &unstructured.Unstructured{Object: fields}
	if o.ResourceVersion == "" {
		written, err = api.Create(ctx, written, metav1.CreateOptions{})
	} else {
		written, err = api.Update(ctx, written, metav1.UpdateOptions{})
	}
	if err != nil {
		return err
	}
	o.UID = written.GetUID()
	return nil
}

func (m mirror) list(ctx context.Context, resource string, options metav1.ListOptions) (objects []object, _ error) {
	list, err := m.objects(resource).List(ctx, options)
	if err != nil {
		return nil, err
	}
	objects = make([]object, len(list.Items))
	for i, item := range list.Items {
		err = errors.Join(err, runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &objects[i]))
	}
	return objects, err
}

// sync reads the set before its machines, since the autoscaler marks a machine before it lowers the replicas.
func (m mirror) sync(ctx context.Context) (Wish, error) {
	sets, err := m.list(ctx, "machinesets", metav1.ListOptions{FieldSelector: "metadata.name=" + m.Name})
	if err != nil {
		return Wish{}, err
	}
	machines, err := m.list(ctx, "machines", metav1.ListOptions{})
	if err != nil {
		return Wish{}, err
	}
	machines = slices.DeleteFunc(machines, func(machine object) bool {
		return len(machine.OwnerReferences) == 0 || machine.OwnerReferences[0].Name != m.Name
	})
	set := object{ObjectMeta: metav1.ObjectMeta{Name: m.Name}}
	if len(sets) > 0 {
		set = sets[0]
	}
	wish := m.wish(int(ptr.Deref(set.Spec.Replicas, int32(m.Size))), machines)

	annotations := labels.Merge(set.Annotations, m.Template)
	annotations[minAnnotation], annotations[maxAnnotation] = strconv.Itoa(m.Min), strconv.Itoa(m.Max)
	if !maps.Equal(annotations, set.Annotations) || !ptr.Equal(set.Spec.Replicas, new(int32(wish.Size))) {
		set.Annotations, set.Spec.Replicas = annotations, new(int32(wish.Size))
		set.Spec.Selector = &metav1.LabelSelector{MatchLabels: m.members()}
		if err := m.write(ctx, "MachineSet", &set); err != nil {
			return Wish{}, err
		}
	}
	return wish, m.syncMachines(ctx, set, machines)
}

// wish gives up only machines that the autoscaler has marked. A lower number alone may have come back with a backup.
func (g Group) wish(replicas int, shown []object) Wish {
	wish := Wish{Known: true}
	for _, machine := range g.Machines {
		if slices.ContainsFunc(shown, func(o object) bool { return o.Name == machine.Name && o.Annotations[deleteAnnotation] != "" }) {
			wish.Unwanted = append(wish.Unwanted, machine.Name)
		}
	}
	floor := min(g.Size, len(g.Machines)-len(wish.Unwanted))
	wish.Size = min(max(replicas, floor, g.Min), g.Max)
	return wish
}

func (m mirror) syncMachines(ctx context.Context, set object, shown []object) (err error) {
	for _, machine := range m.Machines {
		want := object{ObjectMeta: metav1.ObjectMeta{Name: machine.Name, Labels: m.members()}}
		if i := slices.IndexFunc(shown, func(o object) bool { return o.Name == machine.Name }); i >= 0 {
			want = shown[i]
			shown = slices.Delete(shown, i, i+1)
		}
		owners := []metav1.OwnerReference{
			{APIVersion: version().String(), Kind: "MachineSet", Name: set.Name, UID: set.UID, Controller: new(true)},
		}
		var node corev1.LocalObjectReference
		if machine.HasNode {
			node.Name = machine.Name
		}
		if want.Spec.ProviderID != machine.ProviderID || want.Status.NodeRef != node || !equality.Semantic.DeepEqual(want.OwnerReferences, owners) {
			want.Spec.ProviderID, want.Status.NodeRef, want.OwnerReferences = machine.ProviderID, node, owners
			err = errors.Join(err, m.write(ctx, "Machine", &want))
		}
	}
	for _, gone := range shown {
		err = errors.Join(err, client.IgnoreNotFound(m.objects("machines").Delete(ctx, gone.Name, metav1.DeleteOptions{})))
	}
	return err
}
