package system

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	. "github.com/hangar-project/hangar/test/framework"
)

// A Writer creates Secrets in a cluster without a break, and remembers which were acknowledged.
type Writer struct {
	secrets corev1client.SecretInterface
	stop    func()

	mu           sync.Mutex
	acknowledged []string
	last         time.Time
	longestGap   time.Duration
}

// StartWriter starts one, which ends with the test at the latest.
func StartWriter(t testing.TB, guest Kubectl) *Writer {
	t.Helper()
	return StartWriterEvery(t, guest, 20*time.Millisecond)
}

// StartWriterEvery is StartWriter with that pause between writes.
func StartWriterEvery(t testing.TB, guest Kubectl, pause time.Duration) *Writer {
	t.Helper()
	w := &Writer{secrets: guest.Clientset(t).CoreV1().Secrets("default"), last: time.Now()}
	ctx, cancel := context.WithCancel(t.Context())
	own := time.Now().UnixNano() // another writer may have been here
	var writing sync.WaitGroup
	writing.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			w.write(ctx, fmt.Sprint("write-", i, "-", own))
			time.Sleep(pause)
		}
	})
	w.stop = func() { cancel(); writing.Wait() }
	t.Cleanup(w.stop)
	return w
}

func (w *Writer) write(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{"name": name}}
	if _, err := w.secrets.Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acknowledged, w.longestGap, w.last = append(w.acknowledged, name), max(w.longestGap, time.Since(w.last)), time.Now()
}

func (w *Writer) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.acknowledged)
}

// AwaitMore returns once further writes have been acknowledged.
func (w *Writer) AwaitMore(t testing.TB) {
	t.Helper()
	enough := w.count() + 10
	Eventually(t, func() error {
		if w.count() < enough {
			return errors.New("the cluster takes no writes")
		}
		return nil
	})
}

// Verify stops the writer and requires every acknowledged write to be there. It returns the longest
// time between two of them.
func (w *Writer) Verify(t testing.TB) time.Duration {
	t.Helper()
	w.stop()
	stored := map[string]bool{}
	for _, secret := range Must(w.secrets.List(t.Context(), metav1.ListOptions{}))(t).Items {
		stored[string(secret.Data["name"])] = true
	}
	for _, name := range w.acknowledged {
		if !stored[name] {
			t.Errorf("%s was acknowledged and is lost", name)
		}
	}
	t.Logf("%d acknowledged writes, longest gap %s", len(w.acknowledged), w.longestGap)
	return w.longestGap
}
