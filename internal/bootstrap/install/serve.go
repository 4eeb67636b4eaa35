package install

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	goruntime "runtime"
	"strings"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hangar-project/hangar/internal/controlplane/plan"
	"github.com/hangar-project/hangar/internal/controlplane/standby"
	"github.com/hangar-project/hangar/internal/lib/health"
	"github.com/hangar-project/hangar/internal/operator"
	"github.com/hangar-project/hangar/internal/release/pin"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/release/store"
	"github.com/hangar-project/hangar/internal/runtime/kube"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// podVariable has the name of the operator's own pod.
const podVariable = "POD_NAME"

// OperatorOptions are the operator's flags.
type OperatorOptions struct {
	Config         *rest.Config
	LeaderElection bool
	MetricsAddress string
	HealthAddress  string
	// Change lets further flags replace what was installed.
	Change func(*Settings) error
	Log    *slog.Logger
}

// RunOperator is the operator of a Kubernetes management side, in its pod or outside.
func RunOperator(ctx context.Context, o OperatorOptions) error {
	logger := logr.FromSlogHandler(o.Log.Handler())
	controllerlog.SetLogger(logger)
	o.Config.QPS = -1 // the API server's own fairness is the limit
	ready, err := health.ServeStarting(ctx, o.HealthAddress)
	if err != nil {
		return err
	}
	c, err := On(o.Config)
	if err != nil {
		return err
	}
	s, err := ReadSettings(ctx, c)
	if err != nil {
		return err
	}
	if err := o.Change(&s); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "hangar-store-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	resolver := &pin.Resolver{
		Architecture:  goruntime.GOARCH,
		Registry:      s.Registry.All(),
		Store:         store.At(dir),
		Runtime:       kube.Capabilities(),
		Allowed:       s.AllowedReleases,
		Payloads:      &pin.PayloadConfigMaps{Client: c, Namespace: kube.Namespace},
		AllowedEgress: s.AllowedEgress,
	}
	if err := resolver.StoreSelf(plan.Revision); err != nil {
		return err
	}
	resolver.Self.Image, err = c.ownImage(ctx)
	if err != nil {
		return fmt.Errorf("finding Hangar's own image, which every control plane runs too: %w", err)
	}
	pods, err := kube.New(ctx, o.Config, kube.Options{
		Self:          resolver.Self,
		Architecture:  resolver.Architecture,
		Credentials:   s.Registry.Credentials,
		Addressing:    s.Addressing,
		SkipProbes:    s.SkipProbes,
		Private:       s.PrivateRanges,
		PriorityClass: s.PriorityClass,
	})
	if err != nil {
		return err
	}
	options := operator.Options{
		Config:           o.Config,
		Runtime:          pods,
		Resolver:         resolver,
		Log:              logger,
		Ready:            ready,
		MetricsAddress:   o.MetricsAddress,
		IgnitionListen:   fmt.Sprint(":", kube.IgnitionPort),
		Ignition:         workload.Address{Host: Operator + "." + kube.Namespace + ".svc", Port: kube.IgnitionPort},
		BackupRecipients: s.BackupRecipients.Keys,
		BackupDefaults:   s.BackupDefaults,
		Teams:            true,
		Standbys:         s.Standbys,
		StandbyPlace:     standby.InCluster(c, kube.Namespace),
	}
	if o.LeaderElection {
		options.LeaseNamespace = kube.Namespace
	}
	return operator.Run(ctx, options)
}

// ownImage is that of this pod, by the digest that its node found. Outside a pod it is the installed one.
func (c Cluster) ownImage(ctx context.Context) (image string, err error) {
	name := os.Getenv(podVariable)
	if name == "" {
		var d appsv1.Deployment
		if err := c.Get(ctx, client.ObjectKey{Namespace: kube.Namespace, Name: Operator}, &d); err != nil {
			return "", err
		}
		return d.Spec.Template.Spec.Containers[0].Image, nil
	}
	err = wait.PollUntilContextTimeout(ctx, poll, time.Minute, true, func(ctx context.Context) (bool, error) {
		var pod corev1.Pod
		if err := c.Get(ctx, client.ObjectKey{Namespace: kube.Namespace, Name: name}, &pod); err != nil {
			return false, err
		}
		var known bool
		image, known = imageOf(&pod)
		return known, nil
	})
	return image, err
}

// imageOf returns false until the pod's node has said which image it found.
func imageOf(pod *corev1.Pod) (image string, known bool) {
	container := pod.Spec.Containers[0]
	if strings.Contains(container.Image, "@") {
		return container.Image, true
	}
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name != container.Name || status.ImageID == "" {
			continue
		}
		ref, err := registry.ParseRef(container.Image)
		// An image that was loaded onto its node has no digest in any registry.
		if err != nil || !strings.Contains(status.ImageID, ref.Repository+"@") {
			return container.Image, true
		}
		_, digest, _ := strings.Cut(status.ImageID, "@")
		return ref.WithDigest(digest).String(), true
	}
	return "", false
}

// RunGateway is the gateway's pod.
func RunGateway(ctx context.Context, log *slog.Logger) error {
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	ready, err := health.ServeStarting(ctx, fmt.Sprint(":", healthPort))
	if err != nil {
		return err
	}
	return kube.RunGateway(ctx, config, fmt.Sprint(":", gatewayPort), log, ready)
}
