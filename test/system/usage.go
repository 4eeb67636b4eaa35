package system

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	. "github.com/hangar-project/hangar/test/framework"
)

// Standbys lists the IDs that the operator has called ready, in that order.
func (h *Hangar) Standbys(t testing.TB) (ids []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(`a standby is ready" id=(\w+)`).FindAllStringSubmatch(h.OK(t, "logs", "--system", "operator"), -1) {
		if !slices.Contains(ids, match[1]) {
			ids = append(ids, match[1])
		}
	}
	return ids
}

// AwaitStandby returns once a pool has an idle standby again, after some were taken.
func (h *Hangar) AwaitStandby(t testing.TB, taken int) {
	t.Helper()
	Eventually(t, func() error {
		if len(h.Standbys(t)) <= taken {
			return errors.New("the pool is not full")
		}
		return nil
	})
	time.Sleep(2 * time.Second) // its controllers finish starting
}

// DiskUse is what a directory takes up, in bytes.
func DiskUse(t testing.TB, dir string) int64 {
	t.Helper()
	return Must(strconv.ParseInt(strings.Fields(Run(t, Command(t, "du", "-sB1", dir)).OK(t))[0], 10, 64))(t)
}

// AwaitUsable returns once a new namespace has its default ServiceAccount.
func AwaitUsable(t testing.TB, config *rest.Config, namespace string) {
	t.Helper()
	core := Must(kubernetes.NewForConfig(config))(t).CoreV1()
	Must(core.Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{}))(t)
	accounts := Must(core.ServiceAccounts(namespace).Watch(t.Context(), metav1.ListOptions{ResourceVersion: "0", TimeoutSeconds: new(int64(300))}))(t)
	defer accounts.Stop()
	if event := <-accounts.ResultChan(); event.Type != watch.Added {
		t.Fatalf("no default ServiceAccount: %v", event)
	}
}
