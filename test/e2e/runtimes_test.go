package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/hangar-project/hangar/test/framework"
	"github.com/hangar-project/hangar/test/lab"
)

// pods is the Kubernetes management side while TestOnKubernetes runs, and else nil. The helpers here
// hide where the runtimes differ, so that the same tests run on both.
var pods *lab.Management

// destination has the flags with which `release build` stores a release where the shared side can run it.
func destination(t *testing.T) []string {
	if pods == nil {
		return []string{"--to=oci:" + t.TempDir()}
	}
	return append(pods.Flags(), "--to", pods.Host+"/"+strings.ToLower(rand.Text()))
}

// published is the part of a spec with which the tests can reach a cluster.
func published() string {
	if pods == nil {
		return ""
	}
	return onNodePort()
}

// A pusher stores an image as REPOSITORY:TAG where the shared side can pull it, and returns its name by digest.
type pusher func(tagged string, artifact Artifact) string

func somewhere(t *testing.T) pusher {
	if pods != nil {
		return func(tagged string, artifact Artifact) string { return pods.Push(t, tagged, artifact) }
	}
	return loopback(t)
}

func loopback(t *testing.T) pusher {
	registry := StartQuickRegistry(t)
	return func(tagged string, artifact Artifact) string { return Push(t, registry+"/"+tagged, artifact) }
}

func (c cluster) pods(t *testing.T, selector string) []corev1.Pod {
	t.Helper()
	all := Must(c.Management().Clientset(t).CoreV1().Pods(c.get(t).Status.Hangar.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: selector}))(t).Items
	return slices.DeleteFunc(all, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	})
}

// instances tells one run of each of a cluster's programs from another.
func (c cluster) instances(t *testing.T) string {
	t.Helper()
	if pods == nil {
		return fmt.Sprint(c.PIDs(t, c.id(t)))
	}
	var containers []string
	for _, pod := range c.pods(t, "") {
		for _, status := range pod.Status.ContainerStatuses {
			containers = append(containers, pod.Name+" "+status.ContainerID)
		}
	}
	return strings.Join(containers, "\n")
}

// running asks the kernel what each copy of one of a cluster's programs is, and how it was started.
func (c cluster) running(t *testing.T, name string) (found []string) {
	t.Helper()
	if pods == nil {
		pid := c.PIDs(t, c.id(t))[name]
		return []string{Run(t, Command(t, fmt.Sprintf("/proc/%d/exe", pid), "--version")).OK(t) + string(Must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)))(t))}
	}
	for _, pod := range c.pods(t, "hangar.dev/workload="+name) {
		found = append(found, pods.OK(t, "exec", "-n", pod.Namespace, pod.Name, "-c", name, "--", "/proc/1/exe", "--version")+fmt.Sprint(pod.Spec.Containers[0].Args))
	}
	return found
}

// kept returns the file that status says is somewhere.
func (c cluster) kept(t *testing.T, where string) string {
	t.Helper()
	if pods == nil {
		return string(Must(os.ReadFile(where))(t))
	}
	file, pod, _ := strings.Cut(where, " in the pod ")
	namespace, name, _ := strings.Cut(pod, "/")
	node, number, _ := strings.Cut(pods.OK(t, "get", "-n", namespace, "pvc/data-"+name, "-o=jsonpath={.spec.volumeName}"), "-")
	return pods.Nodes[slices.IndexFunc(pods.Nodes, func(m *lab.Machine) bool { return m.Name == node })].Read(filepath.Join("lib/volumes", number, filepath.Base(file)))
}

// audit is the audit log: on Kubernetes that of the present pods.
func (c cluster) audit(t *testing.T) (log string) {
	t.Helper()
	if pods != nil {
		return c.hangar(t, "logs", "audit").OK(t)
	}
	for _, path := range Must(filepath.Glob(filepath.Join(c.Home.Plane(c.id(t)), "kube-apiserver/logs/audit*")))(t) {
		log += string(Must(os.ReadFile(path))(t))
	}
	return log
}
