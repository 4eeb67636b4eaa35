package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/hangar-project/hangar/api/hypershift/v1beta1"
	"github.com/hangar-project/hangar/internal/lib/statefile"
	"github.com/hangar-project/hangar/internal/runtime"
	"github.com/hangar-project/hangar/internal/runtime/workload"
)

// Keep implements runtime.Runtime. Only a pod can write to its volume, so the file goes through one.
func (r *Runtime) Keep(ctx context.Context, plane runtime.Plane, name string, content io.Reader) (string, error) {
	var pods corev1.PodList
	if err := r.list(ctx, plane, &pods); err != nil {
		return "", err
	}
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Labels[appsv1.PodIndexLabel] != "" && isReady(&pod)
	})
	if i < 0 {
		return "", errors.New("no pod with a volume is ready")
	}
	// gzip ends with a checksum, by which the other end tells a whole file from one that was cut short.
	packed, packing := io.Pipe()
	defer packed.Close()
	failure := make(chan error, 1)
	go func() {
		w, _ := gzip.NewWriterLevel(packing, gzip.BestSpeed)
		_, err := io.Copy(w, content)
		if err == nil {
			err = w.Close()
		}
		failure <- err
		_ = packing.Close()
	}()
	pod := &pods.Items[i]
	file := path.Join(workload.DataDir, name)
	if err := Execute(ctx, r.config, pod, &pod.Spec.Containers[0], packed, io.Discard, "keep", file); err != nil {
		_ = packed.Close()
		return "", errors.Join(<-failure, err)
	}
	return fmt.Sprintf("%s in the pod %s/%s", path.Join(workDir, file), pod.Namespace, pod.Name), <-failure
}

// Receive is Keep's other end.
func Receive(file string, from io.Reader) error {
	content, err := gzip.NewReader(from)
	if err != nil {
		return err
	}
	return statefile.StreamSparing(file, content, statefile.Durable)
}

// Execute runs one of Hangar's internal commands in a container whose binary is Hangar.
func Execute(
	ctx context.Context, config *rest.Config, pod *corev1.Pod, c *corev1.Container,
	in io.Reader, out io.Writer, args ...string,
) error {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	options := &corev1.PodExecOptions{
		Container: c.Name,
		Command:   slices.Concat(c.Command, []string{"internal"}, args),
		Stdin:     in != nil,
		Stdout:    true,
		Stderr:    true,
	}
	address := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(options, clientgoscheme.ParameterCodec).URL()
	executor, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, address.String())
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: in, Stdout: out, Stderr: &stderr})
	if refused, ok := errors.AsType[*httpstream.UpgradeFailureError](err); ok {
		return fmt.Errorf("in the pod %s: %w", pod.Name, refused.Cause) // the wrapper hides the API server's answer
	}
	if err != nil {
		return fmt.Errorf("in the pod %s: %w: %.300s", pod.Name, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return nil
}

// Logs implements runtime.Runtime.
func (r *Runtime) Logs(ctx context.Context, plane runtime.Plane, o runtime.LogOptions, to io.Writer) error {
	return Logs(ctx, r.config, plane.Namespace, podsOf(plane, o.Workload), o, to)
}

// PlaneLogs is Logs for a caller that has no runtime.
func PlaneLogs(ctx context.Context, config *rest.Config, plane runtime.Plane, o runtime.LogOptions, to io.Writer) error {
	return (&Runtime{config: config}).Logs(ctx, plane, o, to)
}

// Logs writes the logs of some pods. With more than one, each line begins with its pod's name.
func Logs(
	ctx context.Context, config *rest.Config, namespace string, selector map[string]string,
	o runtime.LogOptions, to io.Writer,
) error {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	pods, err := core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(selector)})
	if err != nil {
		return err
	}
	started := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending })
	if len(started) == 0 {
		return fmt.Errorf("%s has logged nothing yet", o.Workload)
	}
	var mu sync.Mutex
	var all errgroup.Group
	if !o.Follow {
		all.SetLimit(1)
	}
	for _, pod := range started {
		all.Go(func() error {
			stream, err := openLog(ctx, config, core, &pod, o)
			if err != nil {
				return err
			}
			defer stream.Close()
			for lines := bufio.NewReader(stream); err == nil; {
				var line string
				line, err = lines.ReadString('\n')
				if line != "" && len(started) > 1 {
					line = "[" + pod.Name + "] " + line
				}
				mu.Lock()
				_, writeErr := io.WriteString(to, line)
				mu.Unlock()
				if writeErr != nil {
					err = writeErr
				}
			}
			if errors.Is(err, io.EOF) || ctx.Err() != nil {
				return nil
			}
			return err
		})
	}
	return all.Wait()
}

// openLog gives a container's output or, for any other name, the file in the pod's log directory.
func openLog(
	ctx context.Context, config *rest.Config, core *corev1client.CoreV1Client, pod *corev1.Pod, o runtime.LogOptions,
) (io.ReadCloser, error) {
	if slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == o.Log }) {
		options := &corev1.PodLogOptions{Container: o.Log, Follow: o.Follow}
		if o.Tail >= 0 {
			options.TailLines = new(int64(o.Tail))
		}
		return core.Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
	}
	i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return slices.Equal(c.Command, []string{v1beta1.HangarProgram})
	})
	if i < 0 {
		return nil, fmt.Errorf("the pod %s has no log %s", pod.Name, o.Log)
	}
	stream, printing := io.Pipe()
	go func() {
		printing.CloseWithError(Execute(ctx, config, pod, &pod.Spec.Containers[i], nil, printing,
			"print-log", path.Join(workload.LogDir, o.Log+".log"),
			"--tail="+workload.Int(o.Tail), "--follow="+workload.Bool(o.Follow)))
	}()
	return stream, nil
}
