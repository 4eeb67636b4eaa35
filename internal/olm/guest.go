package olm

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/olm/catalog"
)

const partsDir = "/catalog"

// server is a Deployment and a Service that serve a content from the cluster's own workers.
func (c *Cluster) server(
	ctx context.Context, k content, source *operatorsv1alpha1.CatalogSource,
) (*appsv1.Deployment, *corev1.Service) {
	var parts []corev1.VolumeProjection
	for n := range k.parts() {
		parts = append(parts, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: k.partName(n)},
			Items:                []corev1.KeyToPath{{Key: partKey, Path: fmt.Sprintf("%03d.part", n)}},
		}})
	}
	serving := &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: catalog.Port}},
		PeriodSeconds:    1,
		FailureThreshold: 300,
	}
	pod := corev1.PodSpec{
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(5)),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{
			{Name: "catalog", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: parts}}},
		},
		Containers: []corev1.Container{{
			Name:         "registry-grpc",
			Image:        c.ServerImage,
			Command:      []string{v1beta1.HangarProgram},
			Args:         []string{"internal", "catalog", partsDir},
			Ports:        []corev1.ContainerPort{{Name: "grpc", ContainerPort: catalog.Port}},
			VolumeMounts: []corev1.VolumeMount{{Name: "catalog", MountPath: partsDir, ReadOnly: true}},
			Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{
					corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("40Mi"),
				},
			},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				ReadOnlyRootFilesystem:   new(true),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
			StartupProbe:             serving,
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}},
	}
	// OpenShift refuses a user that is not from the namespace's range, and assigns one itself.
	namespace := (&corev1.Namespace{})
	if c.Get(ctx, client.ObjectKey{Name: c.Namespace}, namespace) == nil &&
		namespace.Annotations["openshift.io/sa.scc.uid-range"] == "" {
		pod.SecurityContext.RunAsUser = new(int64(65532))
	}
	for _, secret := range source.Spec.Secrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	own := map[string]string{contentLabel: k.id}
	deployment := &appsv1.Deployment{ObjectMeta: c.owned(k.name(), k, source), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: own},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: own}, Spec: pod},
	}}
	return deployment, &corev1.Service{ObjectMeta: c.owned(k.name(), k, source), Spec: corev1.ServiceSpec{
		Selector: own,
		Ports:    []corev1.ServicePort{{Name: "grpc", Port: catalog.Port, TargetPort: intstr.FromInt32(catalog.Port)}},
	}}
}

// ServeParts is what that Deployment runs.
func ServeParts(ctx context.Context, dir string) error {
	names, err := filepath.Glob(filepath.Join(dir, "*.part"))
	if err != nil {
		return err
	}
	var packed []byte
	for _, name := range names {
		part, err := os.ReadFile(name)
		packed = append(packed, part...)
		if err != nil {
			return err
		}
	}
	served, err := catalog.Unpack(packed)
	if err != nil {
		return fmt.Errorf("the catalog in %s: %w", dir, err)
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint(":", catalog.Port))
	if err != nil {
		return err
	}
	return served.Serve(ctx, socket)
}
