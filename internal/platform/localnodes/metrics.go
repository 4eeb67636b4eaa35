package localnodes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/internal/daemon/localnode"
	"github.com/hangar-project/hangar/internal/distro/kubernetes/addons"
	"github.com/hangar-project/hangar/internal/guest/cache"
	"github.com/hangar-project/hangar/internal/lib/async"
)

// supplyMetricsServer builds metrics-server if the nodes cannot pull its image. It returns when ctx ends.
func (p *project) supplyMetricsServer(ctx context.Context, guest *cache.Cluster) error {
	if p.local.HasProgram(localnode.MetricsServerProgram) {
		return nil
	}
	query := cache.Core("pods")
	query.Namespace, query.LabelSelector = metav1.NamespaceSystem, "k8s-app="+addons.MetricsServerName
	changed := async.NewSignal()
	pods, err := cache.Watch[corev1.Pod](ctx, guest, query, changed)
	if err != nil {
		return err
	}
	for !slices.ContainsFunc(pods.List(), cannotPull) {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
	}
	logger := log.FromContext(ctx, "id", p.local.ID)
	program, err := p.platform.Resolver.BuildMetricsServer(ctx, func(message string) { logger.Info(message) })
	if err != nil {
		logger.Error(err, "the nodes cannot pull metrics-server, and it cannot be built")
		return nil
	}
	if err := p.locked(func() error { return p.addProgram(localnode.MetricsServerProgram, program) }); err != nil {
		return err
	}
	api, err := guest.Clientset()
	if err != nil {
		return err
	}
	// The kubelet would wait for minutes before it tried again.
	selected := metav1.ListOptions{LabelSelector: query.LabelSelector}
	return api.CoreV1().Pods(query.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, selected)
}

func cannotPull(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
		waiting := status.State.Waiting
		return waiting != nil && (waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff")
	})
}
