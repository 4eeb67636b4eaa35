package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/hangar-project/hangar/internal/controlplane/backup"
	"github.com/hangar-project/hangar/internal/runtime/kube"
)

// A Transfer carries one archive between a file on this machine and the operator's pods, any of which may lead.
type Transfer struct {
	backup.Place
	config *rest.Config
	pods   []corev1.Pod
}

// NewTransfer finds those pods.
func NewTransfer(ctx context.Context, config *rest.Config) (Transfer, error) {
	const fix = "\n  use s3://BUCKET/KEY: a file goes through the operator's pods, " +
		"which takes the right to exec in " + kube.Namespace
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return Transfer{}, err
	}
	list, err := core.Pods(kube.Namespace).List(ctx, metav1.ListOptions{
		LabelSelector: labels.FormatLabels(Pods(Operator)),
		FieldSelector: "status.phase=Running",
	})
	if err != nil {
		return Transfer{}, fmt.Errorf("%w%s", err, fix)
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	if len(pods) == 0 {
		return Transfer{}, errors.New("no pod of the operator runs" + fix)
	}
	return Transfer{backup.NewTransfer(), config, pods}, nil
}

func (t Transfer) run(ctx context.Context, pod *corev1.Pod, verb string, in io.Reader, out io.Writer) error {
	return kube.Execute(ctx, t.config, pod, &pod.Spec.Containers[0], in, out, "transfer", verb, t.String())
}

// Upload gives each pod a copy.
func (t Transfer) Upload(ctx context.Context, from backup.Place) error {
	for _, pod := range t.pods {
		_, err := from.Get(ctx, func(content io.Reader) error { return t.run(ctx, &pod, "put", content, io.Discard) })
		if err != nil {
			return err
		}
	}
	return nil
}

// Download takes the archive from the pod that has it.
func (t Transfer) Download(ctx context.Context, to backup.Place) (failures error) {
	for _, pod := range t.pods {
		content, writing := io.Pipe()
		go func() { writing.CloseWithError(t.run(ctx, &pod, "get", nil, writing)) }()
		err := putWhole(ctx, to, content)
		_ = content.Close()
		if err == nil {
			return nil
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// Remove does what it can. A pod drops what is left after a day.
func (t Transfer) Remove(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for _, pod := range t.pods {
		_ = t.run(ctx, &pod, "remove", nil, io.Discard)
	}
}

// ServeTransfer is a Transfer's end in the pod.
func ServeTransfer(ctx context.Context, verb, name string, in io.Reader, out io.Writer) error {
	place, err := backup.Parse(name, nil)
	switch {
	case err != nil || !place.IsTransfer():
		return errors.New("that is no transfer")
	case verb == "put":
		return putWhole(ctx, place, in)
	case verb == "get":
		_, err = place.Get(ctx, func(content io.Reader) error {
			_, err := io.Copy(out, content)
			return err
		})
		return err
	case verb == "remove":
		return place.Remove(ctx)
	}
	return fmt.Errorf("no verb %q", verb)
}

// putWhole tells a stream that broke off by its checksum.
func putWhole(ctx context.Context, to backup.Place, content io.Reader) error {
	return to.Put(ctx, func(w io.Writer) error {
		_, err := io.Copy(w, backup.Checked(content))
		return err
	})
}
