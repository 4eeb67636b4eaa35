package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

const maxReplicas = 3

// Expose implements runtime.Runtime.
func (r *Runtime) Expose(ctx context.Context, plane runtime.Plane, needs workload.Needs) (workload.Topology, error) {
	type addresses = map[workload.PortID]workload.Address
	topology := workload.Topology{
		MaxReplicas:  maxReplicas,
		SizedVolumes: true,
		PlacesFiles:  true,
		BindIP:       "0.0.0.0",
		Internal:     addresses{},
		Replica:      addresses{},
		Published:    addresses{},
		Kept:         map[workload.PortID][]workload.Address{},
	}
	management, err := r.management(ctx)
	if err != nil {
		return topology, err
	}
	topology.Management = management
	ports := map[string][]workload.Listener{}
	for _, l := range needs.Listeners {
		ports[l.Workload] = append(ports[l.Workload], l)
	}
	var services []string
	for _, v := range needs.Volumes {
		if err := r.checkData(ctx, plane, v.Workload); err != nil {
			return topology, err
		}
		if err := r.claim(ctx, plane, v); err != nil {
			return topology, err
		}
		// Each replica has a Service of its own, since the name of a pod is stale for a while after each restart.
		for replica := range max(v.Replicas, 1) {
			own := service(plane, fmt.Sprint(v.Workload, "-", replica), ports[v.Workload])
			own.Spec.Selector[appsv1.PodIndexLabel] = workload.Int(replica)
			own.Spec.PublishNotReadyAddresses = true
			if _, err := put(ctx, r, own); err != nil {
				return topology, err
			}
			services = append(services, own.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		stored, err := put(ctx, r, service(plane, name, ports[name]))
		if err != nil {
			return topology, err
		}
		services = append(services, name)
		replicaHost := name + "-" + workload.Ordinal + "." + plane.Namespace + ".svc"
		for _, l := range ports[name] {
			topology.Internal[l.PortID] = workload.Address{Host: stored.Spec.ClusterIP, Port: l.Usual}
			topology.Replica[l.PortID] = workload.Address{Host: replicaHost, Port: l.Usual}
		}
	}
	published, err := r.publish(ctx, plane, needs.Listeners, &topology)
	if err != nil {
		return topology, err
	}
	return topology, r.prune(ctx, plane, &corev1.ServiceList{}, append(services, published...))
}

// service leads to ports of one workload.
func service(plane runtime.Plane, name string, listeners []workload.Listener) *corev1.Service {
	s := &corev1.Service{
		ObjectMeta: named(plane, name),
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP, Selector: map[string]string{}},
	}
	for _, l := range listeners {
		s.Spec.Selector = podsOf(plane, l.Workload)
		port := corev1.ServicePort{Name: l.Port, Port: l.Usual, TargetPort: intstr.FromString(l.Port)}
		s.Spec.Ports = append(s.Spec.Ports, port)
	}
	return s
}

// claimName is the one that a StatefulSet looks for.
func claimName(name string, replica int) string {
	return fmt.Sprint(workload.DataDir, "-", name, "-", replica)
}

// claim makes the first replica's claim, on which the StatefulSet's template is modelled. While one
// of a workload's claims is left, the others can be filled from it.
func (r *Runtime) claim(ctx context.Context, plane runtime.Plane, v workload.Volume) error {
	if have, err := r.anyClaim(ctx, plane, v.Workload); have != nil || err != nil {
		return err
	}
	if plane.Initialized && !plane.Restoring {
		return fmt.Errorf("%w: the PersistentVolumeClaim %s/%s is missing, "+
			"and Hangar does not start an empty cluster in its place\n"+
			"  bind a claim of that name, with the label %s=%s, to the old volume, "+
			"restore a backup with --replace, or destroy the cluster",
			runtime.ErrDataLost, plane.Namespace, claimName(v.Workload, 0), PlaneLabel, plane.ID)
	}
	want := &corev1.PersistentVolumeClaim{ObjectMeta: named(plane, claimName(v.Workload, 0))}
	want.Spec = corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: v.Size}},
	}
	if v.StorageClass != "" {
		want.Spec.StorageClassName = &v.StorageClass
	}
	// It is never applied: a claim is all but immutable, and may be enlarged by hand.
	if err := r.client.Create(ctx, want); err != nil {
		return fmt.Errorf("creating the PersistentVolumeClaim %s/%s: %w", want.Namespace, want.Name, err)
	}
	return nil
}

func (r *Runtime) anyClaim(ctx context.Context, plane runtime.Plane, name string) (*corev1.PersistentVolumeClaim, error) {
	for replica := range maxReplicas {
		have, found, err := find(ctx, r, &corev1.PersistentVolumeClaim{ObjectMeta: named(plane, claimName(name, replica))})
		if found || err != nil {
			return have, err
		}
	}
	return nil, nil
}
