package kube

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

const (
	// workDir is the working folder of every container.
	workDir = "/hangar"
	// podUser owns the processes and their volumes, unless the cluster assigns a user.
	podUser = 65532
	// staticAnnotation changes with each file that takes a restart.
	staticAnnotation                     = "hangar.dev/static-files"
	pullSecretName, sharedPullSecretName = "pull-secret", "management-pull-secret"
	// drainSeconds is how long a pod goes on serving while the nodes learn that it is ending.
	drainSeconds = 2
)

func filesName(w workload.Workload) string { return w.Name + "-files" }

// literal keeps the kubelet from reading $(NAME) in users' text.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// podTemplate passes the restricted pod standard, and has no token of the management cluster.
func (r *Runtime) podTemplate(plane runtime.Plane, w workload.Workload, guards map[string]string) corev1.PodTemplateSpec {
	static := maps.Clone(w.Files)
	maps.DeleteFunc(static, func(_ string, content workload.Content) bool { return content.Reloads })
	pod := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(plane.Labels, podsOf(plane, w.Name)), Annotations: map[string]string{staticAnnotation: digest(static, w.RestartToken)}},
		Spec: corev1.PodSpec{
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			SecurityContext:   &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
			ImagePullSecrets:  []corev1.LocalObjectReference{{Name: pullSecretName}, {Name: sharedPullSecretName}},
			PriorityClassName: cmp.Or(r.PriorityClass, HostedPriority),
			NodeSelector:      labels.Merge(plane.NodeSelector, map[string]string{corev1.LabelArchStable: r.Architecture}),
			Tolerations:       plane.Tolerations,
			Affinity:          Apart(podsOf(plane, w.Name)),
			Volumes: []corev1.Volume{
				{Name: workload.FilesDir, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: filesName(w), DefaultMode: new(int32(0o440))}}},
				{Name: workload.LogDir, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
				{Name: workload.SocketDir, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			},
		},
	}
	spec, folders := &pod.Spec, []string{workload.FilesDir, workload.LogDir, workload.SocketDir}
	if security := spec.SecurityContext; !r.assignsUsers {
		security.RunAsUser, security.RunAsGroup, security.FSGroup = new(int64(podUser)), new(int64(podUser)), new(int64(podUser))
	}
	if w.Volume {
		folders, spec.PriorityClassName = append(folders, workload.DataDir), DatastorePriority
		// A volume may tie its pod to a node for good, so here a wish is not enough.
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule,
			NodeTaintsPolicy: new(corev1.NodeInclusionPolicyHonor), LabelSelector: &metav1.LabelSelector{MatchLabels: podsOf(plane, w.Name)},
		}}
	}
	if w.Name == v1beta1.KubeAPIServer {
		// It takes a webhook at this name for itself, and dials that past its egress selector.
		spec.HostAliases = []corev1.HostAlias{{IP: "127.0.0.1", Hostnames: []string{"kubernetes.default.svc"}}}
	}
	for _, p := range w.Before {
		spec.InitContainers = append(spec.InitContainers, container(w, p, folders))
	}
	var grace time.Duration
	for _, p := range w.Processes {
		spec.Containers, grace = append(spec.Containers, container(w, p, folders)), max(grace, p.StopGrace)
	}
	for _, port := range w.Ports {
		spec.Containers[0].Ports = append(spec.Containers[0].Ports, corev1.ContainerPort{Name: port.Name, ContainerPort: port.Number})
	}
	if guard, needed := r.guard(w, guards); needed {
		spec.Containers = append(spec.Containers, guard)
	}
	// Only a pod whose callers have another to go to gains by lingering.
	if !w.Exclusive || w.Replicas > 1 {
		for i := range spec.Containers {
			spec.Containers[i].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: drainSeconds}}}
		}
	}
	spec.TerminationGracePeriodSeconds = new(int64(grace.Seconds()) + drainSeconds)
	return pod
}

// Apart wishes some pods into different zones, and onto different nodes.
func Apart(pods map[string]string) *corev1.Affinity {
	var terms []corev1.WeightedPodAffinityTerm
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelHostname} {
		terms = append(terms, corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: pods}}})
	}
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms}}
}

// Restricted is a container's part of the restricted pod standard.
func Restricted() *corev1.SecurityContext {
	return &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
}

func container(w workload.Workload, p workload.Process, folders []string) corev1.Container {
	c := corev1.Container{
		Name: p.Name, Image: p.Program.Image, ImagePullPolicy: corev1.PullIfNotPresent, WorkingDir: workDir,
		Command:         []string{cmp.Or(p.Program.Path, p.Program.Name)},
		Args:            p.ArgsAs(literal, "$(REPLICA)"),
		Resources:       corev1.ResourceRequirements{Requests: p.Resources.Requests, Limits: p.Resources.Limits},
		SecurityContext: Restricted(),
		// That is where its last words come from.
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	if p.Program.Name == v1beta1.KubeAPIServer {
		// In the project's image the file has this capability, and does not start without it.
		c.SecurityContext.Capabilities.Add = []corev1.Capability{"NET_BIND_SERVICE"}
	}
	if len(p.ReplicaFlags) > 0 {
		c.Env = []corev1.EnvVar{{Name: "REPLICA", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + appsv1.PodIndexLabel + "']"}}}}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: literal(p.Env[name])})
	}
	for _, name := range slices.Sorted(maps.Keys(p.SecretEnv)) {
		file := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: filesName(w)}, Key: p.SecretEnv[name]}
		c.Env = append(c.Env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: file}})
	}
	for _, folder := range folders {
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: folder, MountPath: path.Join(workDir, folder)})
	}
	// Asking each second only while it starts finds it ready soon, and costs an idle cluster little.
	c.StartupProbe, c.ReadinessProbe, c.LivenessProbe = probe(w, p.Ready, 1, 300), probe(w, p.Ready, 5, 2), probe(w, p.Live, 15, 4)
	return c
}

func probe(w workload.Workload, p *workload.Probe, period, failures int32) *corev1.Probe {
	if p == nil {
		return nil
	}
	get := &corev1.HTTPGetAction{Path: p.Path, Scheme: corev1.URISchemeHTTP}
	if p.TLS {
		get.Scheme = corev1.URISchemeHTTPS
	}
	for _, port := range w.Ports {
		if port.Name == p.Port {
			get.Port = intstr.FromInt32(port.Number)
		}
	}
	return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, PeriodSeconds: period, FailureThreshold: failures, TimeoutSeconds: 6}
}

func guardedName(port string) string { return "g-" + port }

func guardedNumber(port int32) int32 { return 10000 + port }

// guard is a container that passes on, to ports of its own pod, only the clients from some ranges.
// guards has those ranges by workload/port.
func (r *Runtime) guard(w workload.Workload, guards map[string]string) (c corev1.Container, needed bool) {
	c = corev1.Container{
		Name: "guard", Image: r.hangarIn(w).Image, Command: []string{v1beta1.HangarProgram}, Args: []string{"internal", "guard"}, SecurityContext: Restricted(),
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("20Mi")}},
	}
	for _, port := range w.Ports {
		if ranges := guards[workload.PortID{Workload: w.Name, Port: port.Name}.String()]; ranges != "" {
			c.Args = append(c.Args, fmt.Sprint(guardedNumber(port.Number), " ", port.Number, " ", ranges))
			c.Ports = append(c.Ports, corev1.ContainerPort{Name: guardedName(port.Name), ContainerPort: guardedNumber(port.Number)})
		}
	}
	return c, len(c.Ports) > 0
}

// hangarIn is the copy of Hangar that a workload has pinned, so that a new one restarts nothing, or else this one.
func (r *Runtime) hangarIn(w workload.Workload) v1beta1.Program {
	for _, p := range w.Processes {
		if p.Program.Name == v1beta1.HangarProgram {
			return p.Program
		}
	}
	return r.Self
}
