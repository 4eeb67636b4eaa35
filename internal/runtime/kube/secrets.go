package kube

import (
	"bytes"
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

const (
	pullSecretName       = "pull-secret"
	sharedPullSecretName = "management-pull-secret"
	// reloadedAnnotation is on pods. A change has the kubelet bring their files up to date at once, not within a minute.
	reloadedAnnotation = "hangar.dev/files"
)

func filesName(w workload.Workload) string { return w.Name + "-files" }

// Refresh implements runtime.Runtime.
func (r *Runtime) Refresh(ctx context.Context, plane runtime.Plane, workloads []workload.Workload) error {
	for _, w := range workloads {
		stored, found, err := find(ctx, r, &corev1.Secret{ObjectMeta: named(plane, filesName(w))})
		if err != nil {
			return err
		}
		if !found {
			continue
		}
		files := workload.Files{}
		for name, data := range stored.Data {
			files[name] = workload.Static(data)
			if w.Files[name].Reloads {
				files[name] = w.Files[name]
			}
		}
		if err := r.putFiles(ctx, plane, workload.Workload{Name: w.Name, Files: files}); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runtime) putFiles(ctx context.Context, plane runtime.Plane, w workload.Workload) error {
	want := &corev1.Secret{ObjectMeta: named(plane, filesName(w)), Data: map[string][]byte{}}
	for name, content := range w.Files {
		want.Data[name] = append([]byte{}, content.Data...) // an apply drops a key whose value is null
	}
	before, found, err := find(ctx, r, want)
	if err != nil {
		return err
	}
	stored, err := put(ctx, r, want)
	if err != nil || !found || maps.EqualFunc(before.Data, want.Data, bytes.Equal) {
		return err
	}
	var pods corev1.PodList
	err = r.client.List(ctx, &pods, client.InNamespace(plane.Namespace), client.MatchingLabels(podsOf(plane, w.Name)))
	for _, pod := range pods.Items {
		note := map[string]string{reloadedAnnotation: stored.ResourceVersion}
		err = errors.Join(err, client.IgnoreNotFound(r.annotate(ctx, &pod, note)))
	}
	return err
}

// putPullSecrets keeps the two apart, so that a node tries both where they name one registry.
func (r *Runtime) putPullSecrets(ctx context.Context, plane runtime.Plane) (err error) {
	var own registry.Credentials
	if plane.PullSecret != nil {
		own, err = registry.ParseCredentials(plane.PullSecret)
		if err != nil {
			return err
		}
	}
	all := map[string]registry.Credentials{pullSecretName: own, sharedPullSecretName: r.Credentials}
	for name, credentials := range all {
		_, err := put(ctx, r, &corev1.Secret{
			ObjectMeta: named(plane, name),
			Type:       corev1.SecretTypeDockerConfigJson,
			Data:       map[string][]byte{corev1.DockerConfigJsonKey: credentials.PullSecret()},
		})
		if err != nil {
			return err
		}
	}
	return nil
}
