package guest

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/lib/kubeversion"
)

// RemovedAPIs lists the APIs that a version of Kubernetes no longer has, and that were called since
// the guest's API server last started.
func RemovedAPIs(ctx context.Context, config *rest.Config, version string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	text, err := core.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, fmt.Errorf("reading the API server's metrics: %w", err)
	}
	var removed []string
	for _, metric := range families["apiserver_requested_deprecated_apis"].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		if gone := labels["removed_release"]; gone != "" && kubeversion.Minor(gone) <= kubeversion.Minor(version) {
			api := strings.TrimPrefix(labels["group"]+"/"+labels["version"], "/")
			removed = append(removed, fmt.Sprintf("%s in %s, removed in %s", labels["resource"], api, gone))
		}
	}
	slices.Sort(removed)
	return slices.Compact(removed), nil
}
