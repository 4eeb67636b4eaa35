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
	// workDir is the working directory of every container.
	workDir = "/hangar"
	// podUser owns the processes and their volumes, unless the cluster assigns a user.
	podUser = 65532
	// staticAnnotation changes with each file that takes a restart.
	staticAnnotation = "hangar.dev/static-files"
	// drainSeconds is how long a pod goes on serving while the nodes learn that it is ending.
	drainSeconds = 2
)

// literal keeps the kubelet from reading $(NAME) in users' text.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// podTemplate passes the restricted pod standard, and has no token of the management cluster.
func (r *Runtime) podTemplate(
	plane runtime.Plane, w workload.Workload, guards map[string]string,
) corev1.PodTemplateSpec {
	static := maps.Clone(w.Files)
	maps.DeleteFunc(static, func(_ string, content workload.Content) bool { return content.Reloads })
	files := &corev1.SecretVolumeSource{SecretName: filesName(w), DefaultMode: new(int32(0o440))}
	pod := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      labels.Merge(plane.Labels, podsOf(plane, w.Name)),
			Annotations: map[string]string{staticAnnotation: digest(static, w.RestartToken)},
		},
		Spec: corev1.PodSpec{
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			SecurityContext:              RestrictedPod(),
			ImagePullSecrets:             []corev1.LocalObjectReference{{Name: pullSecretName}, {Name: sharedPullSecretName}},
			PriorityClassName:            cmp.Or(r.PriorityClass, HostedPriority),
			NodeSelector:                 labels.Merge(plane.NodeSelector, labels.Set{corev1.LabelArchStable: r.Architecture}),
			Tolerations:                  plane.Tolerations,
			Affinity:                     Apart(podsOf(plane, w.Name)),
			Volumes: []corev1.Volume{
				{Name: workload.FilesDir, VolumeSource: corev1.VolumeSource{Secret: files}},
				{Name: workload.LogDir, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
				{Name: workload.SocketDir, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
			},
		},
	}
	spec := &pod.Spec
	dirs := []string{workload.FilesDir, workload.LogDir, workload.SocketDir}
	if !r.assignsUsers {
		spec.SecurityContext.RunAsUser = new(int64(podUser))
		spec.SecurityContext.RunAsGroup = new(int64(podUser))
		spec.SecurityContext.FSGroup = new(int64(podUser))
	}
	if w.Volume {
		dirs = append(dirs, workload.DataDir)
		spec.PriorityClassName = DatastorePriority
		// A volume may tie its pod to a node for good, so here a preference is not enough.
		spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew:           1,
			TopologyKey:       corev1.LabelHostname,
			WhenUnsatisfiable: corev1.DoNotSchedule,
			NodeTaintsPolicy:  new(corev1.NodeInclusionPolicyHonor),
			LabelSelector:     &metav1.LabelSelector{MatchLabels: podsOf(plane, w.Name)},
		}}
	}
	if w.Name == v1beta1.KubeAPIServer {
		// It takes a webhook at this name for itself, and dials that past its egress selector.
		spec.HostAliases = []corev1.HostAlias{{IP: "127.0.0.1", Hostnames: []string{"kubernetes.default.svc"}}}
	}
	for _, p := range w.Before {
		spec.InitContainers = append(spec.InitContainers, container(w, p, dirs))
	}
	var grace time.Duration
	for _, p := range w.Processes {
		c := container(w, p, dirs)
		for i, at := range slices.Sorted(maps.Keys(p.FixedFiles)) {
			name, one := fmt.Sprint(p.Name, "-", i), *files
			one.Items = []corev1.KeyToPath{{Key: p.FixedFiles[at], Path: path.Base(at)}}
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: &one}})
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path.Dir(at)})
		}
		spec.Containers = append(spec.Containers, c)
		grace = max(grace, p.StopGrace)
	}
	for _, port := range w.Ports {
		first := &spec.Containers[0]
		first.Ports = append(first.Ports, corev1.ContainerPort{Name: port.Name, ContainerPort: port.Number})
	}
	if guard, needed := r.guard(w, guards); needed {
		spec.Containers = append(spec.Containers, guard)
	}
	// Only a pod whose callers have another to go to gains by lingering.
	if !w.Exclusive || w.Replicas > 1 {
		for i := range spec.Containers {
			linger := &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: drainSeconds}}
			spec.Containers[i].Lifecycle = &corev1.Lifecycle{PreStop: linger}
		}
	}
	spec.TerminationGracePeriodSeconds = new(int64(grace.Seconds()) + drainSeconds)
	return pod
}

// Apart prefers some pods to be in different zones, and on different nodes.
func Apart(pods map[string]string) *corev1.Affinity {
	var terms []corev1.WeightedPodAffinityTerm
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelHostname} {
		term := corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: pods}}
		terms = append(terms, corev1.WeightedPodAffinityTerm{Weight: 100, PodAffinityTerm: term})
	}
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms}}
}

// RestrictedPod is a pod's part of the restricted pod standard.
func RestrictedPod() *corev1.PodSecurityContext {
	return &corev1.PodSecurityContext{
		RunAsNonRoot:   new(true),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// Restricted is a container's part of the restricted pod standard.
func Restricted() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}

func container(w workload.Workload, p workload.Process, dirs []string) corev1.Container {
	c := corev1.Container{
		Name:                     p.Name,
		Image:                    p.Program.Image,
		ImagePullPolicy:          corev1.PullIfNotPresent,
		WorkingDir:               workDir,
		Command:                  []string{cmp.Or(p.Program.Path, p.Program.Name)},
		Args:                     p.ArgsAs(literal, "$(REPLICA)"),
		Resources:                corev1.ResourceRequirements{Requests: p.Resources.Requests, Limits: p.Resources.Limits},
		SecurityContext:          Restricted(),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	if p.Program.Name == v1beta1.KubeAPIServer {
		// In the project's image the file has this capability, and does not start without it.
		c.SecurityContext.Capabilities.Add = []corev1.Capability{"NET_BIND_SERVICE"}
	}
	if len(p.ReplicaFlags) > 0 {
		index := &corev1.ObjectFieldSelector{FieldPath: "metadata.labels['" + appsv1.PodIndexLabel + "']"}
		c.Env = []corev1.EnvVar{{Name: "REPLICA", ValueFrom: &corev1.EnvVarSource{FieldRef: index}}}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: literal(p.Env[name])})
	}
	for _, name := range slices.Sorted(maps.Keys(p.SecretEnv)) {
		file := &corev1.SecretKeySelector{Key: p.SecretEnv[name]}
		file.Name = filesName(w)
		c.Env = append(c.Env, corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: file}})
	}
	for _, dir := range dirs {
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: dir, MountPath: path.Join(workDir, dir)})
	}
	// Asking each second only while it starts finds it ready soon, and costs an idle cluster little.
	c.StartupProbe = probe(w, p.Ready, 1, 300)
	c.ReadinessProbe = probe(w, p.Ready, 5, 2)
	c.LivenessProbe = probe(w, p.Live, 15, 4)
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
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{HTTPGet: get},
		PeriodSeconds:    period,
		FailureThreshold: failures,
		TimeoutSeconds:   6,
	}
}

func guardedName(port string) string { return "g-" + port }

func guardedNumber(port int32) int32 { return 10000 + port }

// guard is a container that passes on, to ports of its own pod, only the clients from some ranges.
// guards has those ranges by workload/port.
func (r *Runtime) guard(w workload.Workload, guards map[string]string) (c corev1.Container, needed bool) {
	c = corev1.Container{
		Name:            "guard",
		Image:           r.hangarIn(w).Image,
		Command:         []string{v1beta1.HangarProgram},
		Args:            []string{"internal", "guard"},
		SecurityContext: Restricted(),
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse("10m"),
			corev1.ResourceMemory: resource.MustParse("20Mi"),
		}},
	}
	for _, port := range w.Ports {
		if ranges := guards[workload.PortID{Workload: w.Name, Port: port.Name}.String()]; ranges != "" {
			guarded := guardedNumber(port.Number)
			c.Args = append(c.Args, fmt.Sprint(guarded, " ", port.Number, " ", ranges))
			c.Ports = append(c.Ports, corev1.ContainerPort{Name: guardedName(port.Name), ContainerPort: guarded})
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
