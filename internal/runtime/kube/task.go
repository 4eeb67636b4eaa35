package kube

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/hangar-project/hangar/internal/daemon/supervisor"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/release/registry"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// A task is a pod whose init containers are its steps. Hangar lays out the files before them, and afterwards
// hands over the result, which may be secret and so cannot go through the pod's log.
const (
	// taskLabel is on such a pod in place of PlaneLabel, so that it is no part of the plane's state.
	taskLabel    = "hangar.dev/task"
	taskFiles    = "task"
	taskDeadline = 10 * time.Minute
)

// Run implements runtime.Runtime.
func (r *Runtime) Run(ctx context.Context, plane runtime.Plane, task workload.Task) (map[string][]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, taskDeadline)
	defer cancel()
	core, err := corev1client.NewForConfig(r.config)
	if err != nil {
		return nil, err
	}
	pod := r.taskPod(plane, task)
	secrets, err := taskSecrets(plane, task, pod.Name)
	if err != nil {
		return nil, err
	}
	pods := core.Pods(plane.Namespace)
	sweepTasks(ctx, pods)
	pod, err = pods.Create(ctx, pod, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("making a pod for %s: %w", task.Name, err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}) // or the next task sweeps it up
	}()
	for _, secret := range secrets {
		secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}}
		if _, err := core.Secrets(plane.Namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
			return nil, fmt.Errorf("handing %s its files: %w", task.Name, err)
		}
	}
	if err := awaitSteps(ctx, pods, pod); err != nil || task.Result == "" {
		return nil, err
	}
	var result bytes.Buffer
	if err := Execute(ctx, r.config, pod, &pod.Spec.Containers[0], nil, &result, "task", "gather", task.Result); err != nil {
		return nil, err
	}
	return statefile.Unpack[map[string][]byte](result.Bytes())
}

func (r *Runtime) taskPod(plane runtime.Plane, task workload.Task) *corev1.Pod {
	own := func(step string) workload.Process {
		return workload.Process{Name: step, Program: r.Self, Command: []string{"internal", "task", step}}
	}
	name := task.Name + "-" + utilrand.String(8)
	template := r.podTemplate(plane, workload.Workload{
		Name:      name,
		Exclusive: true,
		Before:    append([]workload.Process{own("lay-out")}, task.Steps...),
		Processes: []workload.Process{own("wait")},
	}, nil)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(plane.Labels, labels.Set{taskLabel: task.Name})},
		Spec:       template.Spec,
	}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.ActiveDeadlineSeconds = new(int64(taskDeadline.Seconds()))
	pod.Spec.Affinity = nil
	if plane.PullSecret != nil {
		pod.Spec.ImagePullSecrets[0].Name = taskPullSecretName(name)
	}
	return pod
}

func taskPullSecretName(pod string) string { return pod + "-" + pullSecretName }

// taskSecrets has the files last, since the pod starts as soon as they are there. The task has its own copy of the pull
// secret: for the dry run before an upgrade, that may be newer than the one that the plane's workloads have.
func taskSecrets(plane runtime.Plane, task workload.Task, pod string) (secrets []*corev1.Secret, err error) {
	if plane.PullSecret != nil {
		credentials, err := registry.ParseCredentials(plane.PullSecret)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: taskPullSecretName(pod)},
			Type:       corev1.SecretTypeDockerConfigJson,
			Data:       map[string][]byte{corev1.DockerConfigJsonKey: credentials.PullSecret()},
		})
	}
	files := map[string][]byte{}
	for name, content := range task.Config {
		files[name] = content.Data
	}
	files[taskFiles], err = statefile.Pack(task.Files)
	name := filesName(workload.Workload{Name: pod})
	return append(secrets, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: files}), err
}

// sweepTasks deletes those that an operator left behind as it ended.
func sweepTasks(ctx context.Context, pods corev1client.PodInterface) {
	if all, err := pods.List(ctx, metav1.ListOptions{LabelSelector: taskLabel}); err == nil {
		for _, pod := range all.Items {
			if time.Since(pod.CreationTimestamp.Time) > taskDeadline {
				_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{})
			}
		}
	}
}

func awaitSteps(ctx context.Context, pods corev1client.PodInterface, pod *corev1.Pod) error {
	changes, err := pods.Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
	if err != nil {
		return err
	}
	defer changes.Stop()
	last := "did not finish"
	for event := range changes.ResultChan() {
		now, ok := event.Object.(*corev1.Pod)
		if !ok || event.Type == watch.Deleted {
			break
		}
		for _, c := range now.Status.InitContainerStatuses {
			if ended := c.State.Terminated; ended != nil && ended.ExitCode != 0 {
				return &runtime.ExitError{Step: c.Name, Status: int(ended.ExitCode), Message: supervisor.TerminationMessage(ended.Message)}
			}
		}
		if isReady(now) {
			return nil
		}
		message, timeout := Diagnose(now)
		if message != "" {
			last = message
		}
		if timeout == 0 || now.Status.Phase == corev1.PodFailed {
			break
		}
	}
	return fmt.Errorf("the pod %s/%s %s", pod.Namespace, pod.Name, last)
}

// ServeTask is Hangar's own part in a task's pod.
func ServeTask(ctx context.Context, args []string, out io.Writer) error {
	switch {
	case slices.Equal(args, []string{"lay-out"}):
		packed, err := os.ReadFile(workload.File(taskFiles))
		if err != nil {
			return err
		}
		files, err := statefile.Unpack[map[string][]byte](packed)
		if err != nil {
			return err
		}
		return workload.LayOut(".", files)
	case slices.Equal(args, []string{"wait"}):
		<-ctx.Done()
		return nil
	case len(args) == 2 && args[0] == "gather":
		files, err := workload.Gather(".", args[1])
		if err != nil {
			return err
		}
		packed, err := statefile.Pack(files)
		if err == nil {
			_, err = out.Write(packed)
		}
		return err
	}
	return fmt.Errorf("a task has no step %q", args)
}
